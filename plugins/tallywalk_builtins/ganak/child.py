"""The program that runs Ganak. It reads one line of JSON, and prints the count last, after Ganak's own log."""

import json
import os
import sys
import threading


def end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # nothing more is sent, so this returns when the parent is gone
    os._exit(1)


def main() -> None:
    import pyganak

    job = json.loads(sys.stdin.readline())
    threading.Thread(target=end_with_parent, daemon=True).start()
    counter = (pyganak.WeightedCounter if job["weights"] else pyganak.Counter)(verbose=1, seed=job["seed"])
    counter.new_vars(job["booleans"])
    counter.add_clauses(job["clauses"])
    if len(job["counted"]) < job["booleans"]:
        counter.set_sampling_set(job["counted"])
    for literal, weight in job["weights"]:
        counter.set_lit_weight(literal, weight)
    count = counter.count()
    print(f"\ncount {count.hex() if job['weights'] else hex(count)}", flush=True)


if __name__ == "__main__":
    main()
