"""Turns cBioPortal's list of variants into a 0/1 column for each gene."""

import polars as pl

from clinfw.core.errors import count
from clinfw.core.reading.encodings import decode
from clinfw.core.reading.reader import parse_table
from clinfw.plugins.datasets.metabric.clinical import require
from clinfw.plugins.datasets.metabric.files import MUTATIONS, SEQUENCED, Files
from clinfw.plugins.datasets.metabric.schema import BURDEN, MUTATION

GENE, KIND, SAMPLE = "Hugo_Symbol", "Variant_Classification", "Tumor_Sample_Barcode"
# Leaving these out gives exactly Kaggle's columns and cBioPortal's mutation count.
SILENT = ("Silent", "Intron", "3'UTR", "5'UTR", "3'Flank", "5'Flank", "IGR", "RNA")
# Genes whose symbol has changed, to the symbol in Kaggle's file.
RENAMED = {"mll2": "kmt2d", "mllt4": "afdn", "gpr124": "adgra2", "large": "large1", "h2bc4": "hist1h2bc"}


def read_mutations(files: Files, samples: pl.Series, notes: list[str]) -> list[pl.Series]:
    """Columns in the order of `samples`; none if the study has no file of variants."""
    name = next((name for name in MUTATIONS if name in files), None)
    if name is None:
        notes.append(f"This source has no {MUTATIONS[0]}, so there are no mutation columns.")
        return []
    variants = parse_table(files[name], name, GENE).frame
    require(variants, [GENE, KIND, SAMPLE], name)
    variants = variants.drop_nulls(GENE).with_columns(pl.col(GENE).str.to_lowercase().replace(RENAMED))
    # The file's own #Sequenced_Samples line names every sample, even the 76 that Pereira et al. did not sequence.
    listed = decode(files[SEQUENCED], SEQUENCED).partition("case_list_ids:")[2].split() if SEQUENCED in files else []
    unknown = ~samples.is_in([*listed, *variants[SAMPLE].unique()]).fill_null(False)
    if unknown.any():
        reason = "not sequenced" if listed else f"without any variant: only {SEQUENCED} tells which were sequenced"
        notes.append(f"Mutations are missing for {count(int(unknown.sum()), 'patient')} {reason}.")
    counted = variants.filter(~pl.col(KIND).is_in(SILENT))
    carriers = dict(counted.group_by(GENE).agg(SAMPLE).iter_rows())
    columns = [
        samples.is_in(carriers.get(gene, [])).cast(pl.Int8).alias(gene + MUTATION)
        for gene in variants[GENE].unique().sort()
    ]
    totals = dict(counted.group_by(SAMPLE).len().iter_rows())
    columns.append(pl.Series(BURDEN, [totals.get(sample, 0) for sample in samples], pl.Float64))
    return [column.set(unknown, None) for column in columns]
