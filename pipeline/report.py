"""The report stage: tables, figures and one page, of the runs that have finished."""

import sys

from fedloom import layout
from fedloom.reporting.report import report_warnings, write_report
from fedloom.reporting.results import read_results
from fedloom.reporting.summary import print_summary
from fedloom.settings.loading import load_study


def main() -> None:
    study = load_study(layout.PARAMS)
    results = read_results(study)
    write_report(study, results)
    for warning in report_warnings(results):
        print(warning, file=sys.stderr)
    print_summary()
