"""What a run shows while it works."""

import sys
from typing import Self

import rich.progress
import typer
from rich.console import Console
from rich.table import Table

from clinfw import Plan, Progress, Result, Study
from clinfw.cli.audit import print_findings
from clinfw.cli.check import print_plan
from clinfw.core.errors import count
from clinfw.core.summary import metric_table

HEADLINE = ("auc", "harrell_c", "brier", "calibration_slope")


class Terminal(Progress):
    def __init__(self) -> None:
        columns = "Fitting    ", rich.progress.BarColumn(), rich.progress.TaskProgressColumn()
        console = Console(stderr=True)
        self.live = console.is_terminal
        self.bar = rich.progress.Progress(
            *columns,
            rich.progress.TimeElapsedColumn(),
            console=console,
            transient=True,
            disable=not self.live,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.bar.stop()

    def planned(self, plan: Plan) -> None:
        print_plan(plan)
        self.done, self.total = 0, len(plan.splits) * len(plan.developers)
        self.task = self.bar.add_task("", total=self.total)
        if self.total:
            self.bar.start()

    def advanced(self, splits: int) -> None:
        before, self.done = self.done, self.done + splits
        self.bar.advance(self.task, splits)
        if not self.live and 4 * self.done // self.total > 4 * before // self.total:  # a log gets four lines
            print(f"Fitting     {self.done / self.total:.0%}", flush=True)

    def evaluated(self, study: Study) -> None:
        self.bar.stop()
        results = metric_table(study, HEADLINE)
        if results.is_empty():
            return
        table = Table(*results.columns, box=None, pad_edge=False)
        for column in table.columns:
            column.overflow = "fold"
        for row in results.iter_rows():
            table.add_row(*row)
        console = Console(markup=False, emoji=False, highlight=False, width=None if self.live else 200)
        console.print("", table, "", sep="\n")
        if study.undercorrected:
            print("Warning     The bootstrap corrects too little for a pipeline this flexible. Use nested_cv.")

    def finish(self, result: Result, strict: bool = False) -> None:
        assert result.folder is not None
        # The data's findings were shown before the fitting.
        print_findings(one for one in result.findings if one not in result.study.plan.findings)
        if major := [one.code for one in result.findings if one.major]:
            print(f"Audit       {count(len(major), 'major finding')} above: {', '.join(dict.fromkeys(major))}.")
        for name, final in result.study.finals.items():
            if final.content is None:
                print(f"Not saved   {name}: {final.note}")
        if result.reused_fits:
            print(f"Resumed     {count(result.reused_fits, 'fit')} came from an earlier run in this folder.")
        if result.earlier_run:
            print(f"Kept        The earlier run had models that this one lacks. It is now in {result.earlier_run}")
        print(f"Report      {result.folder / 'report.html'}", flush=True)
        for failure in result.failures:
            print(failure, file=sys.stderr)
        raise typer.Exit(1 if result.failures or (strict and major) else 0)
