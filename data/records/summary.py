"""Counts what a group of replayed episodes adds to the manifest."""

from collections import Counter

from worldstep.data.datasets.split_names import SELECTING_SPLITS
from worldstep.data.episode import SYNTHETIC, Episode
from worldstep.data.records.manifest import Manifest
from worldstep.data.records.pieces import host_pieces
from worldstep.data.records.replay import Trace
from worldstep.data.records.tokenizer import host_words
from worldstep.data.worlds.base import BaseWorld, World
from worldstep.data.worlds.entries import kind_of, tidy

_MOST_PHRASES = 100  # in a group of episodes, since free text may have another in every state


def summarise(world: BaseWorld, split: str, traces: list[Trace], impossible: int) -> Manifest:
    acted = [actions for trace in traces for actions in trace.actions if actions is not None]
    counts = Counter(
        episodes=len(traces),
        synthetic=sum(trace.episode.tags.get("source") == SYNTHETIC for trace in traces),
        labelled=sum(state is not None for trace in traces for state in trace.states[1:]),
        unlabelled=sum(state is None for trace in traces for state in trace.states),
        acted=len(acted),
        impossible=impossible,
    )
    summary = Manifest({split: counts})
    if split not in SELECTING_SPLITS:
        return summary

    texts = Counter(line for trace in traces for line in trace.episode.instructions)
    words = host_words(list(texts), world.phrases)
    summary.longest.update(
        instruction=max(map(len, words.values())),
        episode=max(sum(len(words[line]) for line in t.episode.instructions) for t in traces),
        turns=max(len(trace.actions) for trace in traces),
        actions=max(map(len, acted), default=0),
    )
    if not isinstance(world, World):
        _count_pieces(summary, [trace.episode for trace in traces], split == "train")
    elif split == "train":
        for line, count in texts.items():
            for word in words[line]:
                summary.words[word] += count
        taken = Counter(action for actions in acted for action in actions)
        summary.actions.update({world.action_names[a]: count for a, count in taken.items()})
    return summary


def _count_pieces(summary: Manifest, episodes: list[Episode], is_train: bool) -> None:
    states = [[text for text in (e.state, *e.states) if text is not None] for e in episodes]
    every_state = [text for texts in states for text in texts]
    pieces = host_pieces([*every_state, *(text for e in episodes for text in e.instructions)])
    summary.state_kinds.update(map(kind_of, every_state))
    summary.longest["state"] = max(len(pieces[text]) for text in every_state)
    if is_train:
        phrases = Counter(tidy(text) for text in every_state if kind_of(text) == "phrase")
        summary.state_phrases.update(dict(phrases.most_common(_MOST_PHRASES)))
    # A value stays in the state from turn to turn, which must not make a rare one look common.
    for episode, texts in zip(episodes, states, strict=True) if is_train else ():
        in_states = {piece for text in texts for piece in pieces[text]}
        summary.state_words.update(in_states)
        summary.words.update(in_states.union(*(pieces[text] for text in episode.instructions)))
