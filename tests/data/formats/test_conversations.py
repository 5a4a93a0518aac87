"""Conversations as people hold them. Every layout of one pair gives the same episodes."""

import gzip
import json
import random
from decimal import Decimal

import numpy as np
import pydantic
import pytest

from worldstep import Episode, InputError, inspect, read
from worldstep.data.datasets.reading import stream
from worldstep.data.datasets.sources import DataConfig, find_source
from worldstep.data.formats.detect import parse_examples

THAI, NORTH, LANKAN = {"food": "thai"}, {"food": "thai", "area": "north"}, {"food": "Sri Lankan"}
EPISODES = [
    Episode("c1", "form", {}, ["Thai,  please", "north"], [THAI, NORTH], assistant=["", "Where?"]),
    Episode("c2", "form", {}, ['"Sri Lankan" food'], [LANKAN], assistant=[""]),
]


def lines(*items):
    return "".join(json.dumps(item) + "\n" for item in items)


def user(content, **more):
    return {"role": "user", "content": content} | more


def assistant(content, **more):
    return {"role": "assistant", "content": content} | more


def woz_turn(before, said, form):
    informed = [{"act": "inform", "slots": [list(pair)]} for pair in form.items()]
    requested = {"act": "request", "slots": [["slot", "phone"]]}
    return {"system_transcript": before, "transcript": said, "belief_state": [requested, *informed]}


def sgd_turn(speaker, said, **services):
    frames = [{"service": name, "state": {"slot_values": s}} for name, s in services.items()]
    return {"speaker": speaker, "utterance": said, "frames": frames}


@pytest.fixture
def save(tmp_path):
    def write(text, name="file"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
        return str(tmp_path / name)

    return write


TSV = (
    "# Dialogue ID\tTurn Index\tLast Turn\tSystem Response\tUser Utterance\tfood\tarea\t\n"
    "c1\t0\tFalse\t\tThai,  please\tthai\tnone\n"
    "c1\t1\tTrue\tWhere?\tnorth\tthai\tnorth\n"
    'c2\t0\tTrue\t\t"Sri Lankan" food\tSri Lankan\tnone\n'
)
SAVED_AS = {
    "episodes": lines(*(episode.to_json() for episode in EPISODES)),
    "episodes with no world or first state": lines(
        *({k: v for k, v in e.to_json().items() if k not in ("world", "state")} for e in EPISODES)
    ),
    "messages": lines(
        {
            "id": "c1",
            "messages": [
                {"role": "system", "content": "Be brief."},
                user("Thai,  please", state=THAI | {"area": None}),
                assistant(None, tool_calls=[{"id": "1"}]),
                {"role": "tool", "content": "[]"},
                assistant([{"type": "text", "text": "Where?"}]),
                user([{"type": "image_url", "image_url": {}}, {"type": "text", "text": "north"}]),
                assistant("Booked."),
            ],
            "final_state": NORTH,
        },
        {"conversation_id": "c2", "messages": [user('"Sri Lankan" food', state=LANKAN)]},
    ),
    "tool results in the user's messages": lines(
        {
            "ticket_id": "c1",
            "messages": [
                user("Thai,  please", state=THAI),
                assistant([{"type": "reasoning", "text": "Hmm."}, {"type": "tool_use"}]),
                user([{"type": "tool_result", "content": "[]"}]),
                assistant([{"type": "text", "text": "Where?"}]),
                user([{"type": "tool_result", "content": "[]"}, {"type": "text", "text": "north"}]),
                assistant([{"toolUse": {}}]),
                user([{"toolResult": {}}]),
            ],
            "final_state": NORTH,
        },
        {"ticket_id": "c2", "messages": [user('"Sri Lankan" food', state=LANKAN)]},
    ),
    "sharegpt": lines(
        {
            "id": "c1",
            "conversations": [
                {"from": "human", "value": "Thai,  please", "state": THAI},
                {"from": "gpt", "value": "Where?"},
                {"from": "human", "value": "north"},
            ],
            "final_state": NORTH,
        },
        {"id": "c2", "conversations": [user('"Sri Lankan" food', state=LANKAN)]},
    ),
    "objects over several lines": "\n".join(
        json.dumps(episode.to_json()).replace('"form", ', '"form",\n ') for episode in EPISODES
    ),
    "a list with NaN": json.dumps([e.to_json() for e in EPISODES]).replace(
        '{"food"', '{"guests": NaN, "food"'
    ),
    "woz": json.dumps(
        [
            {
                "dialogue_idx": "c1",
                "dialogue": [
                    woz_turn("", "Thai,  please", THAI),
                    woz_turn("Where?", "north", NORTH),
                ],
            },
            {"dialogue_idx": "c2", "dialogue": [woz_turn("", '"Sri Lankan" food', LANKAN)]},
        ],
        indent=4,
    ),
    "multiwoz": TSV,
    "a title": "Weekly export\t\t\n\t\t\n" + TSV,
    "rows out of order": (
        ",conversationId,turn,user,assistant,food,area\n"
        "0,c1,10,north,Where?,thai,north\n"
        '1,c2,0,"""Sri Lankan"" food",,Sri Lankan,\n'
        '2,c1,9,"Thai,  please",,thai,\n'
    ),
    "replies, and the id once": (
        "chat_id;user;assistant;state.food;state.area;rating\n"
        "c1;Thai,  please;Where?;thai;;5\n"
        ";north;Booked.;thai;north;4\n"
        'c2;"Sri Lankan" food;Where?;Sri Lankan;NaN;\n'
    ),
    "a row for each message": (
        "session_id\ttimestamp\tspeaker\ttext\tfood\tarea\n"
        "c1\t2024-01-01T10:00:09Z\tUSER\tnorth\tthai\tnorth\n"
        "c1\t2024-01-01T10:00:00Z\tUSER\tThai,  please\tthai\t\n"
        "c1\t2024-01-01T10:00:05Z\tSYSTEM\tWhere?\t\t\n"
        'c2\t2024-01-01T09:00:00Z\tUSER\t"Sri Lankan" food\tSri Lankan\t\n'
    ),
    "a help desk": (
        "\ufeffID;Ticket ID;Created At;Author;Author Type;Body;food;area\r\n"
        "903;c1;15.03.2024 10:02;Ann;End-user;north;thai;north\r\n"
        "902;c1;15.03.2024 10:02;Bob;Support;Where?;;\r\n"
        "901;c1;15.03.2024 9:58;Ann;End-user;Thai,  please;thai;\r\n"
        '904;c2;16.03.2024 9:00;Cy;End-user;"""Sri Lankan"" food";Sri Lankan;\r\n'
    ),
    "a database": (
        "session_id,conversation_id,message_id,turn,user,assistant,food,area\n"
        's,c1,9,0,"Thai,  please",NULL,thai,NULL\n'
        "s,c1,3,1,north,Where?,thai,north\n"
        's,c2,5,0,"""Sri Lankan"" food",NULL,Sri Lankan,NULL\n'
    ),
    "the form in one column": (
        "dialogue_id\tturn\tsystem\tuser\tbelief_state\n"
        f"c1\t1\t\tThai,  please\t{json.dumps(THAI)}\n"
        f"c1\t2\tWhere?\tnorth\t{NORTH}\n"
        f'c2\t1\t\t"Sri Lankan" food\t{json.dumps(LANKAN)}\n'
    ),
}


@pytest.mark.parametrize("layout", SAVED_AS)
def test_every_layout_gives_the_same_episodes_and_converts(save, layout):
    path = save(SAVED_AS[layout])
    assert read(path) == EPISODES
    (split,) = inspect(path)["worlds"]["form"]["splits"].values()
    assert split["fields"] == {"area": 1, "food": 2}
    converted = lines(*(episode.to_json() for episode in stream(path, keep_unread=True)))
    assert read(save(converted, "converted")) == EPISODES
    unlabelled = stream(path, labels=False)
    assert [episode.states for episode in unlabelled] == [[None, None], [None]]


def test_neighbours_are_joined_and_labels_may_be_absent(save):
    messages = [assistant("Hi."), assistant("Yes?"), user("a"), user("b"), assistant("?"), user("")]
    messages[2]["role"] = "User:"
    (episode,) = read(save(lines({"messages": messages})))
    assert episode == Episode("0", "form", {}, ["a\nb", ""], assistant=["Hi.\nYes?", "?"])


def test_what_is_not_used_is_listed_and_convert_keeps_it(save):
    messages = [{"role": "system", "content": "Be brief."}, user("hi", at=3), assistant("Bye.")]
    path = save(lines({"messages": messages, "rating": 5}))
    assert inspect(path)["unused"] == [
        "messages of the role 'system'",
        "messages[].at",
        "rating",
        "the assistant's words after the last turn",
    ]
    written = next(stream(path, keep_unread=True)).to_json()
    assert (written["rating"], written["original_messages"]) == (5, messages)


def test_a_long_turn_and_a_long_conversation_are_kept(save):
    messages = [user("word " * 20_000), *[assistant("and?"), user("more")] * 9_999]
    (episode,) = read(save(lines({"messages": messages})))
    assert (len(episode.instructions), len(episode.instructions[0])) == (10_000, 100_000)


def test_woz_has_one_centre(save):
    turns = [woz_turn("", "central", {"area": "center"})]
    (episode,) = read(save(lines({"dialogue": turns})))
    assert episode.to_json()["states"] == [{"area": "centre"}]
    assert episode.spellings == [{"area": ["centre", "center"]}]


def test_sgd_holds_the_latest_spelling_and_carries_services_over(save):
    day = ["3rd", "March 3rd", "tomorrow"]
    turns = [
        sgd_turn("USER", "A show tomorrow", Events={"day": ["tomorrow"]}),
        sgd_turn("SYSTEM", "On march 3rd?"),
        sgd_turn("USER", "Yes, the 23rd row", Events={"day": day}),
        sgd_turn("SYSTEM", "Done."),
        sgd_turn("USER", "And a room", hotel={"hotel-area": ["dontcare"]}),
    ]
    path = save(json.dumps([{"dialogue_id": "1", "turns": turns}]))
    (episode,) = read(path)
    assert episode.to_json()["states"] == [
        {"Events": {"day": "tomorrow"}},
        {"Events": {"day": "March 3rd"}},
        {"Events": {"day": "March 3rd"}, "hotel-area": "dontcare"},
    ]
    assert episode.spellings[2]["Events.day"] == day
    assert read(save(lines(episode.to_json()), "converted")) == [episode]
    assert next(stream(path, labels=False)).spellings == []


def splits_of(path, dataset="form"):
    source = find_source(dataset, "form", DataConfig(path=str(path)))
    found = {}
    for chunk in (chunk for part in source.parts() for chunk in part.chunks()):
        found.setdefault(chunk.split, []).extend(episode.id for episode in chunk.episodes)
    return found


def test_sgd_folders(save, tmp_path, caplog):
    for name in ("train/dialogues_001", "train/dialogues_100", "dev/dialogues_001"):
        dialogue = {"dialogue_id": name, "turns": [sgd_turn("USER", "hi", A={})]}
        save(json.dumps([dialogue]), f"{name}.json")
    for name in ("schema.json", "train/schema.json", "dialog_acts.json"):
        save('[{"service_name": "A"}]', name)
    train = ["train/dialogues_001", "train/dialogues_100"]
    assert splits_of(tmp_path) == {"train": train, "dev": ["dev/dialogues_001"]}
    assert [episode.id for episode in read(tmp_path / "train")] == train
    everything = stream(str(tmp_path), every_split=True)
    assert [episode.split for episode in everything] == ["dev", "train", "train"]
    assert "WARNING" not in caplog.text


def test_a_lone_chat_log_gives_a_dev_fold(save):
    chats = [{"id": n, "messages": [user("Thai")], "final_state": THAI} for n in range(20)]
    found = splits_of(save(lines(*chats), "chats.jsonl"))
    assert (len(found["train"]), len(found["dev"])) == (18, 2)


def test_entries_are_forms_only_if_that_is_asked_for(save):
    states = ["food: thai, time: 18:30; area: none", '{"a": 1}', "?"]
    path = save(lines({"state": "empty", "instructions": list("abc"), "states": states}))
    assert read(path)[0].world == "text"
    (episode,) = read(path, world="form")
    assert episode.to_json()["states"] == [{"food": "thai", "time": "18:30"}, {"a": 1}, None]


def test_a_tables_cells(save):
    table = (
        "conversation_id,user,state,role,zip,guests,No. of cars,hotel.area,extras\n"
        'c1,one,Texas,chef,00501,2.0,1:30,NA,"[""cot""]"\n'
        "c1,,?,?,?,?,?,?,?\n"
    )
    (episode,) = read(save(table))
    assert episode.instructions == ["one", ""]
    form = {"state": "Texas", "role": "chef", "zip": "00501", "guests": 2, "No. of cars": "1:30"}
    assert episode.to_json()["states"] == [
        form | {"hotel": {"area": "NA"}, "extras": ["cot"]},
        None,
    ]


@pytest.mark.parametrize("header", ["turn,user,n", "id,turn,user,n"])
def test_without_a_conversations_id_the_turns_start_again(save, header):
    rows = [[row, turn, "hi", row] for row, turn in enumerate([0, 1, 0, 0, 1])]
    body = (",".join(map(str, row[-len(header.split(",")) :])) for row in rows)
    episodes = read(save("\n".join([header, *body])))
    assert [len(episode.instructions) for episode in episodes] == [2, 1, 2]


@pytest.mark.parametrize(
    ("column", "first", "second"),
    [
        ("timestamp", "1/2/2024 9:58 AM", "1/2/2024 1:05 PM"),
        ("timestamp", "31/01/2024 23:59", "13/02/2024 00:01"),
        ("timestamp", "2024/01/02 10:00", "2024/02/01 09:00"),
        ("timestamp", "9 Mar 2024 10:00", "1 Apr 2024 09:00"),
        ("timestamp", "2024-01-02T10:00:00.12Z", "2024-01-02T10:00:00.1234567Z"),
        ("timestamp", "2024-01-02 10:00:00+02", "2024-01-02 09:00:00 UTC"),
        ("timestamp", "45366,5", "45366,75"),
        ("message_id;timestamp", "f-1c;2024-01-01", "a-9b;2024-01-02"),
        ("message_id", "1234567890123456789", "1234567890123456790"),
    ],
)
def test_rows_are_put_in_order(save, column, first, second):
    header, *rows = f"chat_id;user;{column}", f"c;one;{first}", f"c;two;{second}"
    for written in (rows, rows[::-1]):
        assert read(save("\n".join([header, *written])))[0].instructions == ["one", "two"]


@pytest.mark.parametrize("times", [("23:59", "00:01"), ("2/1/24", "1/2/24"), ("2024-01-02", "")])
def test_times_that_do_not_contradict_the_file_leave_its_order(save, times):
    (episode,) = read(save("chat_id,user,timestamp\nc,one,{}\nc,two,{}\n".format(*times)))
    assert episode.instructions == ["one", "two"]


def test_after_the_words_a_ticket_or_an_author_is_a_field(save):
    path = save("turn,text,,ticket_id,author\n0,hi,note,7,Austen\n")
    assert read(path)[0].to_json()["states"] == [{"ticket_id": "7", "author": "Austen"}]
    assert inspect(path)["unused"] == ["column 3"]


HEADER = "dialogue_id,turn,user,food\n"
REFUSED = [
    (lines({"text": "hi"}), "line 1: an example needs 'messages'.* A valid line: "),
    (lines({"messages": [{"role": "user", "text": "hi"}]}), "needs 'content'.* A valid line: "),
    (lines({"messages": [assistant("hi")]}), "the user never speaks"),
    (lines({"messages": [user("a", state=THAI)], "final_state": NORTH}), "make them agree"),
    (lines({"messages": [user("a", state="thai food")]}), "neither a JSON object nor"),
    (lines({"messages": [user("a" * 100_001)]}), "100,001 characters, and the limit is 100,000"),
    (lines({"instructions": ["a"], "states": [THAI], "assistant": ["", ""]}), "'assistant' has 2"),
    (lines({"turns": [{"speaker": "Ann"}]}), "'speaker' must be USER or SYSTEM"),
    (lines({"dialogue": [{"belief_state": []}]}), "'transcript' is missing"),
    ("user,food\nhi,thai\n", "line 1: no column says which conversation.* A valid table"),
    ("id,speaker,text\n1,Ann,hi\n", "no message's role is `user`"),
    ("id,author,text\n1,Ann,hi\n", "no message's role is `user` in 'author'"),
    ("id,direction,body,role\n1,inbound,hi,x\n", "no message's role is `user` in 'direction'"),
    ("id,role,text\n1,user,hi\n2,agent,yes?\n", "no column says which conversation"),
    ("id,role,text,a\n1,user,hi,\n1,agent,ok,x\n", "line 1: only the assistant's rows fill in"),
    ("id,turn,role,text\n1,0,user,a\n1,1,bot,b\n1,0,user,c\n", "line 4: .*turn '0', on line 2"),
    ("id,user,timestamp\n1,a,1/3/24\n1,b,2/1/24\n1,c,1/2/24\n", "line 2: .*day or the month first"),
    ("id,user,timestamp\n1,a,1/3/24\n1,b,####\n", "line 3: the time is '####'"),
    ("id,user\n1.23457E+17,a\n", "line 2: a spreadsheet has rounded the id"),
    ("id,user,a,b\n1,hi,?,\n", "line 2: .*put it in every field, or in none"),
    ('id,user,"party\nsize"\n1,hi,2\n', "line 1: a column's name has a line break"),
    ("// chats\n" + lines({"messages": [user([{"type": "text"}])] * 2}), "only JSON may stand"),
    ("id,user,text\n1,Ann,hi\n", "'user' and 'text' may each hold"),
    ("id,user,food,food\n1,hi,a,b\n", "two columns are named 'food'"),
    (HEADER + "c,0,a,x\nd,0,a,x\nc,0,b,y\n", "line 4: .*already has a turn '0', on line 2"),
    (HEADER + "c,0,a,1\nTotal,0,,1\n", "line 3: this is a row of totals"),
    (HEADER + "c,first,a,x\n", "line 2: the turn's number is 'first'"),
    (HEADER + "c,0,a, b,x\n", "line 2: the row has more cells than the header"),
    (HEADER + 'c,0,"a,x\nc,1,b,y\n', "line 2: a quotation mark opens a field"),
    ('id\tuser\tfood\nc\t"a\tx\nc\t12"\ty\n', "line 2: a quotation mark opens a field"),
    (HEADER + f"c,0,a,{'[' * 300}{']' * 300}\n", "line 2: a cell is nested too deeply"),
]


@pytest.mark.parametrize(("text", "cause"), REFUSED, ids=[cause for _, cause in REFUSED])
def test_a_refusal_names_its_cause_and_the_line_that_it_shows_is_valid(save, text, cause):
    with pytest.raises(InputError, match=cause) as caught:
        read(save(text))
    if shown := str(caught.value).partition("A valid line: ")[2]:
        assert "thai" in read(save(shown))[0].states[0].lower()


def test_run_text_points_to_run_form(save, caplog):
    def check(path):
        find_source("text", "text", DataConfig(path=path)).check_beginnings()

    for layout in ("episodes", "messages", "multiwoz"):
        with pytest.raises(InputError, match="worldstep run form"):
            check(save(SAVED_AS[layout]))
    for key, points in (("food", True), ("item {}", False)):
        caplog.clear()
        states = ([f"{key.format(number)}: a"] for number in range(9))
        check(save(lines(*({"state": "", "instructions": ["a"], "states": s} for s in states))))
        assert ("worldstep run form" in caplog.text) == points


def test_examples_in_memory_are_read_as_a_files_are():
    class Booking(pydantic.BaseModel):
        food: str
        area: str | None = None

    row = {"id": np.int64(7), "messages": [user("a")], "split": "validation", "state": float("nan")}
    given = row | {"final_state": Booking(food="thai")}
    expected = Episode("7", "form", {}, ["a"], [THAI], assistant=[""], split="dev")
    assert list(parse_examples([given])) == [expected]
    assert "split" in given
    assert list(parse_examples(EPISODES)) == EPISODES
    with pytest.raises(InputError, match=r"data\[1\]: an example needs"):
        list(parse_examples([EPISODES[0], {"text": "hi"}]))


def test_the_values_of_a_data_frame_are_read():
    pd = pytest.importorskip("pandas")
    form = {"at": pd.Timestamp("2024-01-02 10:00"), "price": Decimal("1.50"), "extras": {"b", "a"}}
    row = {"messages": [user("a")], "closed": pd.NaT, "final_state": form | {"guests": pd.NA}}
    (episode,) = parse_examples([row])
    expected = {"at": "2024-01-02T10:00:00", "price": "1.50", "extras": ["a", "b"]}
    assert episode.to_json()["states"] == [expected]


@pytest.mark.parametrize(
    ("name", "conversations", "turns"),
    [("woz", 200, 830), ("sim-m", 120, 627), ("sgd-events", 57, 507), ("multiwoz", 1000, 7371)],
)
def test_the_real_dev_splits_are_read_whole(shared, save, name, conversations, turns):
    episodes = read(shared / "dialogues" / name, "dev")
    assert len(episodes) == conversations
    assert sum(state is not None for episode in episodes for state in episode.states) == turns
    assert read(save(lines(*(episode.to_json() for episode in episodes)))) == episodes


def test_multiwoz_shuffled_is_the_same(shared, save):
    with gzip.open(shared / "dialogues/multiwoz/dev.tsv.gz", "rt") as file:
        header, *rows = file.readlines()[:1000]
    ordered = {episode.id: episode for episode in read(save("".join([header, *rows])))}
    for row in rows:
        name, turn, _, before, said, *values = row.rstrip("\n").split("\t")
        episode, pairs = ordered[name], zip(header.split("\t")[5:], values, strict=False)
        assert (episode.assistant[int(turn)], episode.instructions[int(turn)]) == (before, said)
        assert json.loads(episode.states[int(turn)]) == {k: v for k, v in pairs if v != "none"}
    random.Random(0).shuffle(rows)
    assert {episode.id: episode for episode in read(save("".join([header, *rows])))} == ordered
