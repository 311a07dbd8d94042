"""KEY=VALUE and YAML give the value that was meant."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ral_ray.cli.terminal import parsed
from ral_ray.config.parsing import parse_overrides, parse_yaml
from ral_ray.errors import UserError
from ral_ray.experiment.config_file import load_experiment


@pytest.mark.parametrize("text", [*" |,#;-*&>[{\t'", " | ", "a: b", "007", "1.10", "no", "2026-01-01", "[x]"])
def test_a_text_setting_is_taken_as_typed(text):
    assert parsed([f"label_separator={text}"]) == {"label_separator": text}


@settings(derandomize=True, database=None)
@given(st.text(min_size=1).filter(lambda text: text[0] not in "'\"" and text.lower() != "null"))
def test_any_text_is_taken_as_typed(text):
    assert parsed([f"sheet={text}"]) == {"sheet": text}


def test_a_folder_may_be_named_like_a_number():
    assert parsed(["data.root=2026", "data.seed=1"], "data") == {"data": {"root": "2026", "seed": 1}}


def test_lists_quotes_and_null_keep_their_meaning():
    typed = [
        "columns.text=[Title,2024,no]",
        "columns.labels=[EN] tags",
        'label_separator="\\t"',
        "sheet=null",
    ]
    assert parsed(typed) == {
        "columns": {"text": ["Title", "2024", "no"], "labels": "[EN] tags"},
        "label_separator": "\t",
        "sheet": None,
    }


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[("1e-3", 0.001), ("-2.5E2", -250.0), ("[1e-4,3]", [0.0001, 3]), ("{a: 1e2}", {"a": 100.0})],
        *[
            ("20_000", 20000),
            ("false", False),
            ("010", "010"),
            ("1:30", "1:30"),
            ("|", "|"),
            ("a #b", "a #b"),
        ],
    ],
)
def test_a_key_of_unknown_type_is_a_number_only_if_it_looks_like_one(text, value):
    found = parse_overrides([f"options.x={text}"])["options"]["x"]
    assert (found, type(found)) == (value, type(value))


def test_a_config_file_follows_the_same_rules(tmp_path):
    (file := tmp_path / "a.yaml").write_text(
        "datasets: [{path: hpo, name: no, sheet: 1.10, columns: {text: [1, 2]}}]\noptions: {rate: 1e-3}\n"
    )
    experiment = load_experiment(str(file), ["output=2026", "budget=1e3"])
    [dataset] = experiment.datasets
    assert (dataset.name, dataset.sheet, dataset.columns.text) == ("no", "1.10", ("1", "2"))
    assert (experiment.options, experiment.output, experiment.budget) == ({"rate": 0.001}, "2026", 1000)


def test_a_merged_key_may_be_overridden():
    assert parse_yaml("a: &a {x: 1, y: 2}\nb: {<<: *a, x: 3}", "f")["b"] == {"x": 3, "y": 2}


ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("budget: 1\nseeds: [0]\nbudget: 2", "'budget' is repeated, in lines 1 and 3"),
        ("a:\n  - {b: 1, 'b': 2}", "'b' is repeated"),
        ("[" * 5000 + "]" * 5000, "nested more than 50 levels"),
        ("{a: " * 100 + "1" + "}" * 100, "nested more than 50 levels"),
        ("a: &a [*a]", "nested more than 50 levels"),
        (ALIASES, "more than 100,000 values"),
        ("a: " + "9" * 5000, "not valid YAML"),
        ("{[a]: 1}", "is not a name"),
    ],
    ids=range(8),
)
def test_bad_yaml_is_refused_with_its_cause(text, message):
    with pytest.raises(UserError, match=message):
        parse_yaml(text, "a.yaml")
