"""Compares the paper's agent, after its exploration, with the coin that retrains as often.

python reports/fair_trial.py RUN
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from ral_ray.reporting.statistics import estimate

CONTROLS = {"ral-steps": "coinflip"} | dict.fromkeys(
    ["ral-labels", "greedy-steps", "greedy-labels", "transferred"], "coinflip-labels"
)


def scores(rounds):
    last = rounds[rounds.episode == rounds.episode.max()]
    area = np.trapezoid(last.macro_f1, last.labels) / np.ptp(last.labels)
    return pd.Series({"macro_f1": last.macro_f1.iloc[-1], "area": area})


def main(run):
    trials = pd.read_csv(run / "curves.csv").groupby(["strategy", "dataset", "seed"]).apply(scores)
    rows = []
    for strategy in trials.index.unique("strategy").intersection(CONTROLS):
        coin = trials.loc[CONTROLS[strategy]]
        gains = (trials.loc[strategy] - coin).dropna()
        for dataset, own in [*gains.groupby("dataset"), ("mean", gains.groupby("seed").mean())]:
            row = {"strategy": strategy, "dataset": dataset, "seeds": len(own)}
            row["coin_macro_f1"] = coin.macro_f1.groupby("dataset").mean().get(dataset)
            for measure in own:
                row |= estimate(own[measure]).columns(f"{measure}_gain")
            rows.append(row)
    (table := pd.DataFrame(rows)).to_csv(
        Path(__file__).with_name(f"{run.name}.csv"), index=False, float_format="%.4f"
    )
    print(table.round(3).to_string(index=False))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
