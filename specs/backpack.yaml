# The items come from a spreadsheet. The path is relative to this file.
name: Ways to pack a 4 kg backpack
problem: knapsack
params:
  items: {file: data/backpack.csv}
  weights: "[grams for item, grams in items]"
  capacity: 4000
# By dynamic programming over the total weight.
expect: 3255959
