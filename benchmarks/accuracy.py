"""Accuracy and coverage on a population of studies, compared with the best peer in each family.

    pip install ".[peers]"
    python benchmarks/accuracy.py [--families held-out] [--studies 75] [--no-peers] [--no-laws]

docs/accuracy.md defines the columns. The true indices and the peers' errors are slow to compute, so
they are cached in build/.
"""

import argparse
import warnings

import pandas as pd
from harness import load_or_compute, print_header, print_row
from peers import PEERS
from population import HELD_OUT_FAMILIES, TUNING_FAMILIES, draw_study
from scipy.stats import gmean
from scoring import MIN_ERROR, compute_rms_norm, concatenate_indices, load_true_indices, score_study


def load_peer_errors(study):
    """Return each peer's Euclidean distance from the true indices, and at least `MIN_ERROR`."""

    def compute_errors():
        true_indices = concatenate_indices(load_true_indices(study.case))
        errors = {}
        for name, estimate_indices in PEERS.items():
            indices = estimate_indices(study.case, *study.sample_table())
            errors[name] = compute_rms_norm(concatenate_indices(indices) - true_indices)
        return errors

    errors = load_or_compute(f"{study.case.name}-{study.row_count}", compute_errors)
    return {name: max(error, MIN_ERROR) for name, error in errors.items()}


def build_score_table(studies, *, is_declared, has_peers):
    """Return one row for each study: its family, its `StudyScore` and each peer's error."""
    records = []
    for study in studies:
        problem = study.case.problem
        if not is_declared:
            problem = {"names": problem["names"], "kinds": problem["kinds"]}
        record = {"family": study.family, **score_study(study, problem)._asdict()}
        if has_peers:
            record |= load_peer_errors(study)
        records.append(record)
    return pd.DataFrame(records)


def print_summary_row(label, scores, *, has_peers):
    """Print the averages of `scores`, which holds some rows of the score table."""
    error = gmean(scores["error"])
    best_peer = ""
    error_ratio = ""
    if has_peers:
        peer_errors = scores[list(PEERS)].apply(gmean)
        best_peer = peer_errors.idxmin()
        error_ratio = f"{peer_errors.min() / error:.1f}"
    print_row(
        label,
        len(scores),
        f"{1e3 * error:.1f}",
        best_peer,
        error_ratio,
        f"{scores['coverage'].mean():.0%}",
        f"{scores['has_large_miss'].mean():.0%}",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--families", choices=["held-out", "tuning"], default="held-out")
    parser.add_argument("--studies", type=int, default=75)
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument(
        "--no-laws", action="store_true", help="declare no marginals; the peers still receive them"
    )
    args = parser.parse_args()
    warnings.simplefilter("ignore")

    families = TUNING_FAMILIES if args.families == "tuning" else HELD_OUT_FAMILIES
    studies = [draw_study(families, seed) for seed in range(args.studies)]
    has_peers = not args.no_peers
    scores = build_score_table(studies, is_declared=not args.no_laws, has_peers=has_peers)
    print_header("Family", "Studies", "Error x 1000", "Best peer", "Lead", "Covered", "Far off")
    for family, family_scores in scores.groupby("family", sort=False):
        print_summary_row(family, family_scores, has_peers=has_peers)
    print_summary_row("all", scores, has_peers=has_peers)


if __name__ == "__main__":
    main()
