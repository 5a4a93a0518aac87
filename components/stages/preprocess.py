"""The Beam stage: episodes from any source become sharded TFRecords with every state in them.

A chunk of episodes becomes one shard, named by its place in the split. No step groups the data, so
memory stays flat, and the records do not depend on how the runner shares out the work.
"""

import os
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions

from worldstep.components.evaluation import eval_examples
from worldstep.components.run.context import RunContext
from worldstep.components.stages import dask_cluster, prepare_forms
from worldstep.data.datasets.parts import SYNTHETIC_CHUNK, Chunk, Part
from worldstep.data.datasets.split_names import SELECTING_SPLITS, in_usual_order
from worldstep.data.episode import Episode
from worldstep.data.errors import InputError, WorldstepError
from worldstep.data.records import conversations, tfrecord
from worldstep.data.records.manifest import MANIFEST, Manifest
from worldstep.data.records.replay import infer_actions, replay, replay_groups, with_states
from worldstep.data.records.summary import summarise
from worldstep.data.records.supervision import Supervision, within_budget
from worldstep.data.utils import files
from worldstep.data.utils.progress import log
from worldstep.data.worlds.base import BaseWorld
from worldstep.data.worlds.form.schema import Schema
from worldstep.data.worlds.registry import FORM, get_world

# DirectRunner would try to download Prism first. The unused image stops TFX from building a
# source package for workers that do not exist.
LOCAL_BEAM_ARGS = ("--runner=FnApiRunner", "--sdk_container_image=unused")


@dataclass(frozen=True)
class Preparation:
    world: str
    supervision: Supervision
    seed: int  # of the label budget
    records_root: str
    eval_root: str
    schema: Schema | None = None  # which a form's labels must keep to


def prepare(
    run: RunContext,
    records_root: str,
    eval_root: str,
    beam_args: Sequence[str] = LOCAL_BEAM_ARGS,
    readers: int = 1,
) -> Manifest:
    """Writes every split's records, and the gold answers of all but train.

    `readers` share each file. They all scan it, so more help only where they run side by side.
    """
    log.info("Preparing records.")
    config, source = run.config, run.source
    preparation = Preparation(
        config.world_spec,
        config.supervision,
        config.seed,
        records_root,
        eval_root,
        config.given_schema(),
    )
    with dask_cluster.readied(beam_args, config.world_spec) as workers:
        readers = min(readers, workers or readers)
        manifest = _run_beam(source.parts(readers), preparation, beam_args)
        if "dev" not in manifest.splits and source.with_dev_fold() != source:
            log.info("The file has no dev split, so a fold of train is used.")
            manifest = _run_beam(source.with_dev_fold().parts(readers), preparation, beam_args)
    origin = config.data.path or config.dataset
    for split in SELECTING_SPLITS:
        if split not in manifest.splits:
            needs = "a train split, and either a dev split or two episodes to take a fold from"
            raise InputError(f"{origin}: a run needs {needs}")
        if not manifest.splits[split]["labelled"]:
            raise InputError(f"{origin}: no turn of the {split} split is labelled")
    sizes = (f"{name} {_size(manifest.splits[name])}" for name in in_usual_order(manifest.splits))
    log.info("Prepared %s.", ", ".join(sizes))
    return manifest


def _size(counts: Counter[str]) -> str:
    synthetic = f" ({counts['synthetic']:,} synthetic)" if counts["synthetic"] else ""
    return f"{counts['episodes']:,}{synthetic}"


def _run_beam(parts: list[Part], preparation: Preparation, beam_args: Sequence[str]) -> Manifest:
    pipeline = beam.Pipeline(options=PipelineOptions(list(beam_args)))
    try:
        with pipeline:
            _ = (
                pipeline
                | "ListParts" >> beam.Create(parts, reshuffle=True)
                | "WriteShards" >> beam.FlatMap(_write_part, preparation)
                | "Summarise" >> beam.CombineGlobally(_merge).without_defaults()
                | "WriteManifest" >> beam.Map(_save, preparation.records_root)
            )
    except InputError as error:
        raise InputError(str(error).partition(" [while running")[0]) from None
    finally:
        if client := getattr(getattr(pipeline, "result", None), "client", None):
            client.close()  # Beam's DaskRunner leaves it open.
    if not files.exists(os.path.join(preparation.records_root, MANIFEST)):
        raise WorldstepError(
            f"{preparation.records_root}: Beam's workers wrote nothing here. They must share this "
            "folder, at the same path"
        )
    return Manifest.load(preparation.records_root)


def _write_part(part: Part, preparation: Preparation) -> Iterator[Manifest]:
    """Reads and writes in one step, since Dask would hold all of a part's chunks between two."""
    for chunk in part.chunks():
        yield write_shards(chunk, preparation)


def _merge(parts: list[Manifest]) -> Manifest:
    return Manifest.merge(parts)


def _save(manifest: Manifest, root: str) -> None:
    manifest.save(root)


def write_shards(chunk: Chunk, preparation: Preparation) -> Manifest:
    """Writes a chunk's records and, unless it is of train, its gold answers. Returns its counts."""
    world, split, name = get_world(preparation.world), chunk.split, f"{chunk.number:06d}"
    budget = preparation.supervision if split in SELECTING_SPLITS else "all"
    episodes, schema = chunk.episodes, preparation.schema
    if budget != "all":
        episodes = [within_budget(e, budget, preparation.seed) for e in _filled(world, episodes)]
    if schema:
        episodes = [prepare_forms.conformed(episode, schema) for episode in episodes]

    if split != "train":
        gold = list(with_states(world, chunk.episodes))
        gold = [prepare_forms.conformed(episode, schema) for episode in gold] if schema else gold
        eval_examples.write_gold(preparation.eval_root, split, name, gold)
        examples = _turn_examples(world, split, gold, gold if budget == "all" else episodes)
        folder = tfrecord.split_folder(preparation.eval_root, eval_examples.EVAL_SPLIT)
        tfrecord.write_shard(folder, f"{split}-{name}", examples)

    shuffled = list(episodes)
    random.Random(chunk.number).shuffle(shuffled)
    summaries = []

    def encoded() -> Iterator[bytes]:
        if world is FORM:
            summaries.append(prepare_forms.summary(split, shuffled))
            yield from map(conversations.encode, shuffled)
            return
        for group in replay_groups(world, shuffled, keep_steps=True):
            traces = replay(world, group, keep_steps=True)
            summaries.append(summarise(world, split, traces, infer_actions(world, traces)))
            yield from (tfrecord.encode(world, trace) for trace in traces)

    folder = tfrecord.split_folder(preparation.records_root, split)
    path = tfrecord.write_shard(folder, name, encoded())
    summary = Manifest.merge(summaries)
    summary.shard_bytes[path.removeprefix(preparation.records_root).lstrip("/")] = files.size(path)
    if chunk.number == SYNTHETIC_CHUNK:  # these must not hide that the user's own have no labels
        del summary.splits[split]["labelled"], summary.splits[split]["acted"]
    return summary


def _turn_examples(
    world: BaseWorld, split: str, gold: list[Episode], budgeted: list[Episode]
) -> Iterator[bytes]:
    if world is FORM:
        return prepare_forms.turn_examples(split, gold, budgeted)
    pairs = zip(gold, budgeted, strict=True)
    return (each for pair in pairs for each in eval_examples.turn_examples(world, split, *pair))


def _filled(world: BaseWorld, episodes: list[Episode]) -> list[Episode]:
    """Fills in the states that only actions give, so that the budget can choose among them."""
    filled = with_states(world, [episode for episode in episodes if None in episode.states])
    return [next(filled) if None in episode.states else episode for episode in episodes]
