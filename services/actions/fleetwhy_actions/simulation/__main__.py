"""One pickled inquiry on stdin, and a line of findings for each remedy on stdout. It yields the cores to services."""

import pickle
import sys

from fleetwhy_runtime import children


def main() -> None:
    children.yield_cores(19)
    inquiry = pickle.load(sys.stdin.buffer)
    children.end_with_parent()  # a model may never answer
    from fleetwhy_actions.simulation.remedies import one_by_one

    for findings in one_by_one(inquiry):
        sys.stdout.buffer.write(findings.model_dump_json().encode() + b"\n")
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
