"""Compiled specs: checked against KFP's schema, and run step by step as a cluster would."""

import graphlib
import json
import subprocess
import sys
from types import SimpleNamespace
from unittest import mock

import pytest
from toy import lamp_episodes, write_lamps, write_lines

from worldstep import InputError
from worldstep.pipeline.config.resolve import load_config

pytest.importorskip("tfx")

import yaml
from google.protobuf import json_format
from kfp.pipeline_spec import pipeline_spec_pb2 as kfp

from worldstep.components.tfx_nodes.entry_point import remove_folder_markers, run_step
from worldstep.pipeline.runners.cloud import compile_spec

pytestmark = pytest.mark.tfx

PLACED = {"deploy.image": "images/mine:1", "deploy.root": "gs://b/artifacts", "deploy.project": "p"}
V5E = {"deploy.accelerator": "TPU_V5_LITEPOD", "deploy.machine": "ct5lp-hightpu-4t"}


def compiled(folder, target, settings, preset="tangrams-t5", name="spec.json", **flags):
    config = load_config(preset, PLACED | settings, target=target, **flags)
    compile_spec(config, target, str(folder / name))
    document = yaml.safe_load((folder / name).read_text())
    spec = json_format.ParseDict(document.get("pipelineSpec", document), kfp.PipelineSpec())
    deployment = json_format.MessageToDict(spec.deployment_spec)
    return spec, json_format.ParseDict(deployment, kfp.PipelineDeploymentConfig()).executors


def parameter(spec, task, name):
    return spec.root.dag.tasks[task].inputs.parameters[name].runtime_value.constant.string_value


def test_a_vertex_spec_has_the_tpu_the_data_and_the_users_world(tmp_path):
    from google.cloud.aiplatform_v1.types import CustomJobSpec

    settings = {"deploy.accelerator": "TPU_V3", "deploy.beam": "dataflow"}
    spec, executors = compiled(tmp_path, "vertex", settings, data="gs://b/lamps", world="toy:Lamps")
    assert set(spec.root.dag.tasks) >= {"ExampleGen", "Trainer", "Evaluator", "Pusher", "Publisher"}
    assert {e.container.image for e in executors.values() if e.container.image} == {"images/mine:1"}
    assert "google_cloud_ai_platform" in str(executors["Trainer_executor"].container.args)
    assert not spec.root.dag.tasks["ExampleGen"].caching_options.enable_cache

    custom = json.loads(parameter(spec, "Trainer", "custom_config"))
    (pool,) = CustomJobSpec(custom["ai_platform_training_args"]["job_spec"]).worker_pool_specs
    machine = pool.machine_spec
    assert (machine.accelerator_type.name, machine.accelerator_count) == ("TPU_V3", 8)
    assert (custom["settings"]["train"]["strategy"], custom["out"]) == (
        "tpu",
        "gs://b/artifacts/runs/tangrams-t5",
    )
    reading = json.loads(parameter(spec, "ExampleGen", "settings"))
    assert (reading["data"]["path"], reading["world"]) == ("gs://b/lamps", "toy:Lamps")
    assert "--runner=DataflowRunner" in json.loads(parameter(spec, "ExampleGen", "beam_args"))
    assert "--temp_location=gs://b/artifacts/beam" in executors["Evaluator_executor"].container.args


def test_vertex_workers_are_a_chief_and_the_rest(tmp_path):
    settings = {"deploy.workers": 4, "deploy.accelerator": "NVIDIA_TESLA_T4"}
    custom = json.loads(
        parameter(compiled(tmp_path, "vertex", settings)[0], "Trainer", "custom_config")
    )
    pools = custom["ai_platform_training_args"]["job_spec"]["worker_pool_specs"]
    assert [pool["replica_count"] for pool in pools] == [1, 3]
    assert custom["settings"]["train"]["strategy"] == "multi_worker"


def test_a_newer_tpu_gets_its_topology_and_scoring_its_own_hardware(tmp_path):
    from google.cloud.aiplatform_v1.types import CustomJobSpec

    scoring = {"deploy.scoring_accelerator": "NVIDIA_L4", "deploy.scoring_memory_gb": 32}
    spec, executors = compiled(tmp_path, "vertex", V5E | scoring)
    custom = json.loads(parameter(spec, "Trainer", "custom_config"))
    (pool,) = CustomJobSpec(custom["ai_platform_training_args"]["job_spec"]).worker_pool_specs
    assert (pool.machine_spec.tpu_topology, pool.machine_spec.accelerator_count) == ("2x2", 4)
    for step in ("Scorer", "BaselineResolver", "Evaluator"):
        wanted = executors[f"{step}_executor"].container.resources
        assert (wanted.accelerator.type, wanted.memory_limit) == ("NVIDIA_L4", 32)
    assert not executors["Pusher_executor"].container.HasField("resources")


def test_only_example_gen_uses_dask(tmp_path):
    settings = {"deploy.beam": "dask", "deploy.dask": "tcp://scheduler:8786"}
    spec, executors = compiled(tmp_path, "kubeflow", settings)
    flags = json.loads(parameter(spec, "ExampleGen", "beam_args"))
    assert flags[0].endswith("DaskRunner")
    assert "--dask_client_address=tcp://scheduler:8786" in flags
    assert "--runner=FnApiRunner" in executors["Evaluator_executor"].container.args


def test_folder_markers_are_removed_and_empty_files_are_kept(monkeypatch):
    sizes = {"a/model/": 0, "a/model/variables/": 0, "a/model/BLESSED": 0, "a/model2/": 0}

    def list_blobs(bucket, prefix):
        assert bucket == "b"
        return [
            SimpleNamespace(name=name, size=size, delete=lambda name=name: sizes.pop(name))
            for name, size in sizes.items()
            if name.startswith(prefix)
        ]

    monkeypatch.setattr(
        "google.cloud.storage.Client", lambda: SimpleNamespace(list_blobs=list_blobs)
    )
    remove_folder_markers(["gs://b/a/model", "/mnt/a/model2"])
    assert list(sizes) == ["a/model/BLESSED", "a/model2/"]


def test_a_kubeflow_spec_asks_for_its_accelerator_and_needs_no_resolver(tmp_path):
    settings = {"deploy.accelerator": "google.com/tpu", "deploy.accelerators": 4}
    settings |= {"deploy.beam": "flink", "deploy.beam_args": "--flink_master=flink:8081"}
    spec, executors = compiled(tmp_path, "kubeflow", settings, name="spec.yaml")
    assert spec.default_pipeline_root == "gs://b/artifacts"
    wanted = executors["Trainer_executor"].container.resources.accelerator
    assert (wanted.type, wanted.count) == ("google.com/tpu", 4)
    assert all(executor.HasField("container") for executor in executors.values())
    assert "--flink_master=flink:8081" in executors["StatisticsGen_executor"].container.args


@pytest.mark.parametrize(
    ("target", "settings", "cause"),
    [
        ("vertex", {"deploy.accelerator": "TPU_V33"}, "did you mean 'TPU_V3'"),
        ("vertex", {"deploy.accelerator": "TPU_V3", "deploy.workers": 2}, "must be 1 with a TPU"),
        ("vertex", {"deploy.accelerator": "NVIDIA_L4"}, "set deploy.machine"),
        ("vertex", {"deploy.workers": 3}, "multiple of the 3 replicas"),
        ("vertex", {"train.strategy": "multi_worker"}, "go together"),
        ("kubeflow", {"deploy.workers": 2}, "a Kubeflow step is one pod"),
        ("kubeflow", {"deploy.root": "minio://mlpipeline/v2"}, "cannot open minio://; use gs://"),
        ("kubeflow", {"deploy.out": "s3://runs"}, "deploy.out: TensorFlow cannot open s3://"),
        ("vertex", {"deploy.root": "/mnt/runs"}, "share no local folder; use gs://"),
        ("kubeflow", {"deploy.accelerator": "NVIDIA_TESLA_T4"}, "such as nvidia.com/gpu"),
        ("kubeflow", {"deploy.scoring_accelerator": "NVIDIA_L4"}, "such as nvidia.com/gpu"),
        ("vertex", {"deploy.scoring_accelerator": "TPU_V3"}, "cannot run on a TPU"),
        ("vertex", {"deploy.machine": "ct5lp-hightpu-2t"}, "unknown TPU machine"),
        ("vertex", V5E | {"deploy.accelerators": 8}, "has 4 chips"),
    ],
)
def test_hardware_that_cannot_work_is_refused(target, settings, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        compiled(tmp_path, target, settings)
    assert not list(tmp_path.iterdir())


def in_its_own_process(container, arguments):
    command = [sys.executable, *container.command[1:], *arguments]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-3000:]


def in_this_process(container, arguments):
    from tfx.orchestration.kubeflow.v2.container.kubeflow_v2_run_executor import _parse_flags

    with mock.patch("sys.argv", ["step", *arguments]):  # TFX reads these too.
        run_step(_parse_flags(arguments))


def run_as_a_cluster_would(spec, executors, root, start):
    """Each step gets only its container's arguments, and the earlier steps' reported outputs.

    As from Kubeflow's own driver, no artifact has a name, and the inputs have an empty schema.
    """
    tasks, made = spec.root.dag.tasks, {}
    order = graphlib.TopologicalSorter({name: task.dependent_tasks for name, task in tasks.items()})
    for name in order.static_order():
        component, given = spec.components[tasks[name].component_ref.name], kfp.ExecutorInput()
        for key, value in tasks[name].inputs.parameters.items():
            given.inputs.parameter_values[key].CopyFrom(value.runtime_value.constant)
        for key, value in tasks[name].inputs.artifacts.items():
            source = value.task_output_artifact
            earlier = made[source.producer_task, source.output_artifact_key]
            given.inputs.artifacts[key].artifacts.add(
                uri=earlier.uri, metadata=earlier.metadata, type={"instance_schema": ""}
            )
        for key, value in component.output_definitions.artifacts.items():
            given.outputs.artifacts[key].artifacts.add(
                uri=f"{root}/{name}/{key}", type=value.artifact_type
            )
        given.outputs.output_file = f"{root}/{name}/output.json"
        filled = {"{{$}}": json_format.MessageToJson(given)}
        container = executors[component.executor_label].container
        start(container, [filled.get(argument, argument) for argument in container.args])
        with open(given.outputs.output_file) as file:
            reported = json_format.Parse(file.read(), kfp.ExecutorOutput())
        for key, artifacts in given.outputs.artifacts.items():
            made[name, key] = artifacts.artifacts[0]
            made[name, key].metadata.MergeFrom(reported.artifacts[key].artifacts[0].metadata)


@pytest.mark.slow
def test_the_kubeflow_steps_push_a_model_and_refuse_a_worse_fine_tuning(tmp_path):
    data = write_lamps(tmp_path / "data")
    settings = {"deploy.root": str(tmp_path / "artifacts"), "deploy.out": str(tmp_path / "out")}
    spec, executors = compiled(tmp_path, "kubeflow", settings, data / "lamps.toml", data=data)
    run_as_a_cluster_would(spec, executors, tmp_path / "artifacts", in_its_own_process)
    metrics = json.loads((tmp_path / "out/metrics.json").read_text())
    assert metrics["splits"]["dev"]["acc_all"] == 100
    assert metrics["serving"]["last_blessed_score"] is None
    assert (tmp_path / f"out/serving/{metrics['serving']['version']}/saved_model.pb").exists()
    assert not list((tmp_path / "out/checkpoints").iterdir())

    write_lines(data / "train.jsonl", lamp_episodes(200, 1, lie=True))
    settings["train.start_from"] = start = str(tmp_path / "out")
    spec, executors = compiled(tmp_path, "kubeflow", settings, data / "lamps.toml", data=data)
    run_as_a_cluster_would(spec, executors, tmp_path / "artifacts/second", in_this_process)
    verdict = json.loads((tmp_path / "out/metrics.json").read_text())["serving"]
    assert (verdict["baseline"], verdict["baseline_score"]) == (start, 100)
    assert verdict["version"] is None
