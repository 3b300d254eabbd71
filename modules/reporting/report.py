"""Writes the report folder from the finished runs."""

from fedloom import layout
from fedloom.reporting import claims, gains, galleries
from fedloom.reporting.aggregate import summary_columns, summary_rows
from fedloom.reporting.bounds import bound_tables
from fedloom.reporting.markup import Table, to_latex, to_markdown, write_csv
from fedloom.reporting.page import Section, render_page
from fedloom.reporting.results import Result, StudyResults
from fedloom.reporting.store import as_text, flatten
from fedloom.reporting.summary import PAGE, SUMMARY
from fedloom.reporting.tables import cam_table, detail_tables, headline_table
from fedloom.settings.study import Study

MIXED_DATA = "The runs were trained on different versions of the data; `dvc repro` brings them in line."


def report_warnings(results: StudyResults) -> list[str]:
    mixed = len({result.record["data_hash"] for result in results.trained}) > 1
    return [*map(str, results.problems), *([MIXED_DATA] if mixed else [])]


def write_report(study: Study, results: StudyResults) -> None:
    finished = results.finished
    every_seed = [result for seeds in finished.values() for result in seeds]
    rows = summary_rows(study, finished)
    tables = [table for table in (headline_table(rows), *detail_tables(rows)) if table.rows]
    judgements = claims.judge(study.claims, finished)
    claim_tables = [judgement.table for judgement in judgements]
    all_gains = gains.gains_over_local(finished)

    galleries.FIGURES.mkdir(parents=True, exist_ok=True)
    for earlier in galleries.FIGURES.glob("*.png"):
        earlier.unlink()
    write_csv(SUMMARY, summary_columns(rows), rows)
    write_csv(layout.REPORT / "claims.csv", claims.CSV_COLUMNS, claims.claim_rows(judgements))
    write_csv(layout.REPORT / "gains.csv", gains.CSV_COLUMNS, (row for run in all_gains for row in run.rows))

    sections = [
        Section("Results", tables=tables),
        Section("Claims", [claims.RULE], claim_tables),
        galleries.curves_section(finished),
        galleries.ablations_section(finished),
        galleries.gains_section(all_gains),
        Section("Bounds", tables=bound_tables(every_seed)),
        galleries.partitions_section(finished),
        galleries.graphs_section(finished),
        galleries.cam_section(finished, cam_table(rows)),
        Section("Settings", tables=_settings_tables(every_seed)),
    ]
    texts = {
        "summary.md": map(to_markdown, tables),
        "summary.tex": ["% Needs \\usepackage{booktabs}.\n", *map(to_latex, tables)],
        "claims.md": [f"# Claims\n\n{claims.RULE}\n", *map(to_markdown, claim_tables)],
        PAGE.name: [
            render_page(sections, study=study, finished=len(every_seed), warnings=report_warnings(results))
        ],
    }
    for name, parts in texts.items():
        (layout.REPORT / name).write_text("\n".join(parts), encoding="utf-8", newline="\n")


def _settings_tables(results: list[Result]) -> list[Table]:
    if not results:
        return []
    settings = {result.files.run: flatten(result.record["settings"]) for result in results}
    first = next(iter(settings.values()))
    common = {
        key: value
        for key, value in first.items()
        if all(key in own and own[key] == value for own in settings.values())
    }
    by_section: dict[str, dict[str, object]] = {}
    for key, value in common.items():
        section, _, name = key.partition(".")
        by_section.setdefault(section, {})[name] = value
    shared = [[section, _listed(values)] for section, values in by_section.items()]
    own = [
        [run, _listed({key: value for key, value in values.items() if key not in common})]
        for run, values in settings.items()
    ]
    tables = [Table("Common to all runs", ["Section", "Settings"], shared, text_columns=2)]
    if any(text for _, text in own):
        tables.append(Table("Of each run", ["Run", "Settings"], own, text_columns=2))
    return tables


def _listed(settings: dict[str, object]) -> str:
    return ", ".join(f"{key}: {as_text(value)}" for key, value in settings.items())
