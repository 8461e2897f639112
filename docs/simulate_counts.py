"""Write the three tables of the second tutorial: simulated counts of taxa in gut samples."""

import numpy as np
import pandas as pd

GENERA = {
    "fibre": ["Prevotella", "Ruminococcus", "Roseburia", "Treponema", "Butyrivibrio"],
    "fat": ["Bacteroides", "Alistipes", "Bilophila", "Parabacteroides", "Odoribacter"],
    "milk": ["Bifidobacterium", "Lactobacillus", "Streptococcus", "Veillonella", "Collinsella"],
}
COMMON = ["Blautia", "Dorea", "Coprococcus", "Faecalibacterium", "Akkermansia"]
TAXA_PER_GENUS = 6
BOOST = 6  # of a diet's own genera

rng = np.random.default_rng(0)
genus = np.repeat([*(name for names in GENERA.values() for name in names), *COMMON], TAXA_PER_GENUS)
usual = rng.lognormal(0, 1.5, len(genus))


def sequenced(diets: list[str], prefix: str) -> pd.DataFrame:
    """Return a column of counts for each sample. Any other diet stands for a bloom of rare taxa."""
    columns = {}
    for number, diet in enumerate(diets, start=1):
        amounts = usual * np.where(np.isin(genus, GENERA.get(diet, [])), BOOST, 1)
        amounts = (amounts if diet in GENERA else usual**-2) * rng.gamma(2, 1, len(genus))
        depth = int(rng.lognormal(8, 0.7))
        columns[f"{prefix}{number:02}"] = rng.multinomial(depth, amounts / amounts.sum())
    table = pd.DataFrame(columns).add_prefix("otu", axis=0).rename_axis("#OTU ID")
    return table.assign(taxonomy=[f"g__{name}" for name in genus])


diets = rng.choice(list(GENERA), 48).tolist()
counts = sequenced(diets, "S")
counts.to_csv("counts.tsv", sep="\t")
metadata = {
    "sample": counts.columns[:-1],
    "diet": diets,
    "age": [rng.integers(1, 4) if diet == "milk" else rng.integers(18, 70) for diet in diets],
    "run": rng.choice(["A", "B"], len(diets)),
}
pd.DataFrame(metadata).to_csv("samples.csv", index=False)
sequenced(["fat", "milk", "fibre", "bloom"], "N").to_csv("later.tsv", sep="\t")
