import gzip
import json
import re

import pytest
from command import cli
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import gscan_example
from toy import lamp_episodes, write_lines

import worldstep
from worldstep import InputError
from worldstep.components.evaluation.scoring import score_files
from worldstep.data.predictions.reader import Keys

TSV = "a\t1:0 2:3\tswap\t1:3 2:0\tdrop\t1:3\nb\t1:4 2:1\tdrop\t1:4\tdrop\t\n"
ANSWERS = [
    {"id": "a", "states": ["1:3 2:0", "1:0"]},
    {"id": "b", "actions": [["remove 2"], ["remove 1"]]},
]
LINES = "".join(json.dumps(answer) + "\n" for answer in ANSWERS)
METRICS = {"count": 2, "acc_final": 50, "acc_all": 75, "acc_by_step": [100, 50]}


def scored(folder, predictions, gold=TSV, keys=(), split=None):
    for name, contents in (("gold", gold), ("predictions", predictions)):
        (folder / name).write_bytes(contents.encode() if isinstance(contents, str) else contents)
    paths = [str(folder / "predictions")]
    return score_files(str(folder / "gold"), paths, split, None, Keys(*keys)).first.metrics()


SAVED_AS = {
    "lines": LINES,
    "reversed": "".join(LINES.splitlines(keepends=True)[::-1]),
    "crlf and blanks": LINES.replace("\n", "\r\n\r\n"),
    "utf-16": LINES.encode("utf-16"),
    "gzip": gzip.compress(LINES.encode("utf-8-sig")),
    "list": json.dumps(ANSWERS, indent=1),
    "other keys": LINES.replace('"id"', '"raw": "text", "confidence": [NaN], "id"'),
    "states not given": LINES.replace('"actions"', '"states": ["?", null], "actions"'),
    "case and spaces": LINES.replace("remove 2", " REMOVE  2").replace("1:3 2:0", "1:D  2:A "),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_every_form_of_predictions_scores_the_same(tmp_path, form):
    assert scored(tmp_path, SAVED_AS[form]) == METRICS


def test_missing_and_unparsable_answers_are_wrong_and_counted_aloud(tmp_path, caplog):
    metrics = scored(tmp_path, '{"id": "a", "states": ["1:3 2:0", "the second one"]}')
    assert (metrics["missing"], metrics["unparsable"], metrics["acc_all"]) == (1, 1, 25)
    assert "1 of 2 episodes have no prediction" in caplog.text
    assert "1 of 2 episodes have an answer that is absent, illegal or does not parse" in caplog.text
    assert scored(tmp_path, "")["missing"] == 2


@pytest.mark.parametrize(
    ("predictions", "cause"),
    [
        (LINES + LINES, "line 3: two predictions have the id 'a'"),
        (LINES + '{"id": 7, "states": []}', "line 3: no episode has the predicted id '7'"),
        (LINES + "{", "line 3: malformed JSON"),
        ('{"state": "1:0"}', "line 1: a prediction needs 'states' or 'actions'"),
        ("[3]", "line 1: a prediction must be an object"),
    ],
)
def test_a_broken_file_is_an_error(tmp_path, predictions, cause):
    with pytest.raises(InputError, match=f"predictions, {cause}"):
        scored(tmp_path, predictions)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ({"states": "1:3"}, "turn 2: 1 answers for 2 turns; write null"),
        ({"error": "timed out"}, "turn 1: 0 answers for 2 turns"),
        ({"states": ["1:3 2:0", "1: seven"]}, "turn 2: 'seven' is not a piece"),
        ({"actions": ["swap 1 2", ["jump"]]}, "turn 2: 'jump' is not a tangrams action"),
        ({"actions": ["swap 1 2", "remove 3"]}, "turn 2: an action is not legal"),
    ],
)
def test_the_first_unparsable_answer_is_explained(tmp_path, caplog, answer, cause):
    assert scored(tmp_path, json.dumps({"id": "a"} | answer))["unparsable"] == 1
    assert f"The first is 'a', {cause}" in caplog.text


def test_loose_gscan_answers(tmp_path, caplog):
    gold = json.dumps([gscan_example(), gscan_example(), gscan_example(target_commands=None)])
    end = "grid:4 agent:3,1,south 0,3:blue,square,4 3,1:red,circle,1"
    answers = [{"actions": "turn right,walk,walk,push"}, {"states": [end], "actions": []}]
    found = scored(tmp_path, json.dumps(answers), gold)
    assert (found["exact_match"], found["state_match"]) == (50, 100)
    assert "matched by their position" in caplog.text
    assert "1 episodes have no gold actions" in caplog.text
    with pytest.raises(InputError, match="no episode has gold actions"):
        scored(tmp_path, "", json.dumps(gscan_example(target_commands=None)))


def baseline_item(example, prediction):
    return {
        "input": example["command"].split(","),
        "prediction": prediction,
        "target": example["target_commands"].split(","),
        "situation": [example["situation"]],
        "attention_weights_input": [[0.5]],
    }


def test_the_official_baselines_items_are_matched_by_their_example(tmp_path):
    walk = gscan_example(command="walk,to,a,circle", target_commands="turn right,walk,walk")
    gold = json.dumps([gscan_example(), gscan_example(command="pull,a,square"), walk])
    items = [
        baseline_item(walk, ["turn right", "walk", "walk", "<EOS>"]),
        baseline_item(gscan_example(), ["walk"]),
    ]
    found = scored(tmp_path, json.dumps(items, indent=4), gold)
    assert found == {"count": 3, "missing": 1, "exact_match": pytest.approx(100 / 3)}
    assert scored(tmp_path, json.dumps(items), json.dumps(items))["exact_match"] == 50
    with pytest.raises(InputError, match="predicted twice"):
        scored(tmp_path, json.dumps(items * 2), gold)


def test_the_command_compares_two_systems_in_a_users_world(tmp_path):
    gold = list(lamp_episodes(12, 0))
    write_lines(tmp_path / "gold.jsonl", gold)
    write_lines(tmp_path / "idle.jsonl", [{"id": e["id"], "states": ["?"] * 2} for e in gold])
    arguments = "score", "gold.jsonl", "gold.jsonl", "idle.jsonl", "--world", "toy:Lamps"
    text, plain = cli(*arguments, cwd=tmp_path), cli(*arguments, "--json", cwd=tmp_path)
    assert "+100.0 [58.7, 100.0]" in text.stdout  # 12/14 - 1.96 * sqrt(1 - (12/14)^2) / sqrt(14)
    assert "idle.jsonl: 12 of 12 episodes" in plain.stderr
    found = json.loads(plain.stdout)
    test = found.pop("comparison")["tests"]["acc_final"]
    assert test["p_value"] == pytest.approx(2 / 2**12, abs=0.001)
    episodes = worldstep.read(tmp_path / "gold.jsonl", world="toy:Lamps")
    perfect = [worldstep.Prediction(e.id, e.states) for e in episodes]
    assert found.pop("warnings")[0] in plain.stderr
    assert found | {"warnings": []} == worldstep.score(episodes, perfect, "toy:Lamps")


GOLD_STATES = {"a": ["1:3 2:0", "1:3"], "b": ["1:4", ""]}
STATES = {"a": ["1:3 2:0", "1:0"], "b": ["1:4", ""]}
INPUTS = {
    "a": {"state": "1:0 2:3", "instructions": ["swap", "drop"]},
    "b": {"state": "1:4 2:1", "instructions": ["Drop", "drop", ""]},
}


def lines(make):
    return "".join(json.dumps(make(name)) + "\n" for name in "ba")


OTHER_LAYOUTS = {
    "gold beside": lines(lambda n: {"id": n, "states": GOLD_STATES[n], "prediction": STATES[n]}),
    "gold beside pred": lines(lambda n: {"id": n, "states": GOLD_STATES[n], "pred": STATES[n]}),
    "gold named so": lines(lambda n: {"id": n, "states": STATES[n], "gold": GOLD_STATES[n]}),
    "another id": lines(lambda n: {"example_id": n, "states": STATES[n]}),
    "id beside another": lines(lambda n: {"index": 0, "id": n, "states": STATES[n]}),
    "prediction alone": lines(lambda n: {"id": n, "prediction": STATES[n]}),
    "vertex": lines(lambda n: {"instance": INPUTS[n], "prediction": {"states": STATES[n]}}),
    "csv under a title": "My run\nid;states\n" + "".join(f"{n};{STATES[n]}\n" for n in "ab"),
    "csv": ",ID,States\n" + "".join(f'0,{n},"{STATES[n]}"\n' for n in "ab"),
}


@pytest.mark.parametrize("layout", OTHER_LAYOUTS)
def test_the_answer_is_found_without_flags(tmp_path, layout):
    assert scored(tmp_path, OTHER_LAYOUTS[layout]) == METRICS


def test_a_perfect_score_beside_an_unread_key_is_refused(tmp_path):
    text = lines(lambda n: {"id": n, "states": GOLD_STATES[n], "mine": STATES[n]})
    with pytest.raises(InputError, match=r"\['mine'\].*--answer-key states"):
        scored(tmp_path, text)
    assert scored(tmp_path, text, keys=(None, "mine")) == METRICS
    assert scored(tmp_path, text, keys=(None, "states"))["acc_all"] == 100
    with pytest.raises(InputError, match="--answer-key"):
        scored(tmp_path, lines(lambda n: {"id": n, "states": GOLD_STATES[n], "error": "timed out"}))
    described = lines(lambda n: {"id": n, "states": GOLD_STATES[n], "model": "m", "seconds": 2})
    assert scored(tmp_path, described)["acc_all"] == 100


def test_the_answer_key_may_first_appear_on_any_line(tmp_path):
    names = range(150)
    gold = "".join(f"{n}\t1:0 2:3\tdrop\t1:0\n" for n in names)
    answers = [{"id": n, "states": ["1:0"]} for n in names]
    answers[-1]["prediction"] = None
    assert scored(tmp_path, json.dumps(answers), gold)["acc_all"] == 0


WRITTEN = st.sampled_from([None, "I do not know", "1:0", ["1:3 2:0", "1:0"], ["1:4", None], []])
PLAYED = st.sampled_from([["swap 1 2", "remove 1"], ["remove 2", "remove 1"], ["remove 5"] * 2])
ANSWERED = st.one_of(
    st.tuples(st.sampled_from(["prediction", "preds", "Predicted", "output", "states"]), WRITTEN),
    st.tuples(st.just("actions"), PLAYED),
)


@settings(max_examples=200)
@given(
    st.lists(ANSWERED, min_size=2, max_size=2),
    st.booleans(),
    st.sets(st.sampled_from("ab"), min_size=1),
    st.sampled_from(["states", "gold", "target", "gold_states", "truth"]),
)
def test_a_copy_of_the_gold_never_raises_a_score(tmp_path_factory, answers, alike, copied, key):
    def accuracy(copies):
        rows = []
        for name, (own, answer) in zip("ab", answers[:1] * 2 if alike else answers, strict=True):
            rows.append({key: GOLD_STATES[name]} if name in copies else {})
            rows[-1] |= {"id": name, own: answer}
        try:
            return scored(tmp_path_factory.mktemp("copy"), json.dumps(rows))["acc_all"]
        except InputError:
            return None

    before, after = accuracy(()), accuracy(copied)
    if alike or before is not None:  # A file of two layouts has no score to begin with.
        assert (after or 0) <= (before or 0)


def batch_line(name):
    body = {"choices": [{"message": {"content": json.dumps(STATES[name])}}]}
    return {"id": f"request-{name}", "custom_id": name, "response": {"body": body}}


def inspect_sample(name):
    return {"id": name, "output": {"choices": [{"message": {"content": str(STATES[name])}}]}}


@pytest.mark.parametrize(
    ("program", "text"),
    [
        ("OpenAI", lines(batch_line)),
        (
            "lm-evaluation-harness",
            lines(lambda n: {"doc_id": 0, "doc": {"id": n}, "filtered_resps": [str(STATES[n])]}),
        ),
        ("Inspect", json.dumps({"eval": {}, "samples": list(map(inspect_sample, "ab"))})),
    ],
)
def test_a_known_programs_output_is_read_as_it_is_or_by_the_suggested_flags(
    tmp_path, program, text
):
    with pytest.raises(InputError, match=program) as refusal:
        scored(tmp_path, text, keys=(None, "elsewhere"))
    keys = re.search("--id-key '(.*)' --answer-key '(.*)'", str(refusal.value)).groups()
    assert scored(tmp_path, text, keys=keys) == scored(tmp_path, text) == METRICS | {"cleaned": 4}


@pytest.mark.parametrize(
    ("text", "keys", "cause"),
    [
        ('{"uid": "a", "out": {"text": "1:0"}}', (), "'uid', 'out.text'; name the right ones"),
        ('{"uid": "a", "out": "1:0"}', ("id", "out"), "--id-key 'id' finds no id; .*'uid'"),
        ('{"uid": "a", "out": "1:0"}', ("uid", "text"), "--answer-key 'text' finds nothing"),
        ('{"uid": "a", "out": "1:0"}', ("uid", "out["), "the JMESPath 'out.' fails"),
        ('{"u": "a", "o": "1:0"}\n{"u": "a", "o": "1:1"}', ("u", "o"), "two predictions have"),
        ('{"id": {"0": "a"}, "states": {"0": ["1:0"]}}', (), 'orient="records"'),
        ('{"states": ["1:0", "1:0"]}', (), "this has no id"),
        ('{"uid": "a", "index": 0, "states": []}', (), r"'index', 'uid'.; choose with --id-key"),
        ('{"states": []}\n{"id": "a", "states": []}', (), "line 1: this lacks the 'id' .*--id-key"),
        ('{"id": "a", "pred": []}\n{"id": "b", "preds": []}', (), "choose with --answer-key"),
        ('{"id": "a", "states": []}\n{"id": "b", "out": "1:0"}', (), "line 2: .*--answer-key"),
        ("1:0 2:3\n1:4\n", (), "must be JSON, or a table with a header"),
        (b"PAR1\x15\x04", (), "a Parquet file"),
    ],
)
def test_a_refusal_says_what_to_do(tmp_path, text, keys, cause):
    with pytest.raises(InputError, match=cause):
        scored(tmp_path, text, keys=keys)


def test_null_turns_are_missing_unless_the_model_itself_failed(tmp_path):
    final_only = lines(lambda n: {"id": n, "states": [None, STATES[n][1]]})
    found = scored(tmp_path, final_only)
    assert (found["missing"], found["acc_final"], "unparsable" in found) == (2, 50, False)
    failed = final_only.replace('"id"', '"confidence": [0.1, 0.9], "id"')
    assert scored(tmp_path, failed)["unparsable"] == 2


WALKS = [["walk"], ["walk", "walk"], ["stay"]]
SPLITS = json.dumps(
    {
        "examples": {
            "dev": [gscan_example(target_commands="pull")] * 3,
            "test": [gscan_example(target_commands=walk) for walk in WALKS],
        }
    }
)


def walks(ids, **more):
    items = zip(ids, WALKS, strict=False)
    return "".join(json.dumps({"id": n, "actions": [walk]} | more) + "\n" for n, walk in items)


@pytest.mark.parametrize(
    ("text", "exact_match", "warning"),
    [
        (walks([0.0, 1.0, 2.0], split="test"), 100, ""),
        (walks(["0.0", "1.0", "2.0"], split="test"), 100, ""),
        (walks([0, 1, 2]), 100, "predictions for another split would match them too"),
        (walks([1, 2]), 0, "positions, which count from 0"),
        (walks([2, 1], split="dev") + walks([0, 1, 2], split="test"), 100, "passed over 2"),
    ],
)
def test_ids_that_are_positions(tmp_path, caplog, text, exact_match, warning):
    assert scored(tmp_path, text, SPLITS, split="test")["exact_match"] == exact_match
    assert warning in caplog.text if warning else not caplog.text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (walks([0, 1, 2], split="validation"), "are for dev, and the gold is test"),
        (walks([1, 2, 3]), "'3'; the gold's ids are positions, which count from 0"),
    ],
)
def test_another_splits_or_shifted_ids_are_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        scored(tmp_path, text, SPLITS, split="test")


def test_an_input_that_is_not_the_episodes_is_doubted(tmp_path, caplog):
    scored(tmp_path, lines(lambda n: {"id": n, "states": STATES[n]} | INPUTS["a"]))
    assert "1 predictions repeat another state or other instructions" in caplog.text


def test_episodes_that_share_an_id_take_its_predictions_in_order(tmp_path):
    gold = TSV.replace("b\t", "a\t")
    assert scored(tmp_path, LINES.replace('"b"', '"a"'), gold) == METRICS
    with pytest.raises(InputError, match="two episodes have the id 'a'"):
        scored(tmp_path, json.dumps(ANSWERS[0]), gold)


def test_control_characters_do_not_reach_the_terminal(tmp_path):
    said = "red\x1b[31m\x07\x9b\x7f[bold]"
    episodes = [
        {"id": said + tag, "state": "1:0", "instructions": [said], "states": ["1:0"]}
        | {"tags": {said: said + tag}}
        for tag in "ab"
    ]
    write_lines(tmp_path / "gold\x1b.jsonl", episodes)
    write_lines(tmp_path / "mine.jsonl", [{"id": said + "a", "states": [said]}])
    score = cli("score", "gold\x1b.jsonl", "mine.jsonl", cwd=tmp_path)
    convert = cli("convert", "gold\x1b.jsonl", cwd=tmp_path)
    refusal = cli("inspect", "lost\x1b.jsonl", cwd=tmp_path)
    assert r"red\x1b[31m\x07\x9b\x7f[bold]a" in score.stdout
    assert json.loads(convert.stdout.splitlines()[0])["instructions"] == [said]
    assert r"lost\x1b.jsonl" in refusal.stderr
    for done in (score, convert, refusal):
        assert not re.search("[\x1b\x07\x9b\x7f]", done.stdout + done.stderr)
