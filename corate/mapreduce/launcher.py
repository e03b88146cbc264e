"""What happens on the submitting machine before a MapReduce job's steps run."""

import copy
import logging
import math
import py_compile
import sys
import zipfile
from dataclasses import replace
from pathlib import Path
from py_compile import PycInvalidationMode

from mrjob.hadoop import fully_qualify_hdfs_path
from mrjob.local import LocalMRJobRunner
from mrjob.parse import is_uri
from mrjob.step import StepFailedException

from corate.engine.cores import usable_cores
from corate.errors import CorateError, InputError
from corate.input.checks import RatingsCheck
from corate.mapreduce.findings import Findings
from corate.mapreduce.job import RatingsJob
from corate.mapreduce.plan import Plan
from corate.mapreduce.settings import job_settings
from corate.mapreduce.sources import find_inputs
from corate.mapreduce.validation import ValidationJob, gathered_findings
from corate.package import zip_package

_PACKAGE = Path(__file__).resolve().parents[1]
_log = logging.getLogger("mrjob.corate")


class OneTaskPerCore(LocalMRJobRunner):
    """mrjob cuts twice as many tasks as it is told, and each would pay for its imports."""

    def _num_mappers(self, step_num: int) -> float:
        return self._num_cores() / 2

    _num_reducers = _num_mappers


def prepare(job: RatingsJob, scratch: Path) -> None:
    """Check the settings and the input, and give `job` its plan, inputs and files to ship."""
    options = job.options
    if options.runner not in (None, "inline", "local", "hadoop"):
        raise InputError(f"-r {options.runner} is not supported. Use inline, local or hadoop.")
    settings = job_settings(options.config, options.set)
    job.plan = Plan(settings, RatingsCheck.of(settings, has_time=True))
    files = job.make_runner().fs
    hadoop = tuple(files.hadoop.get_hadoop_bin()) if options.runner == "hadoop" else ()
    # mrjob's own runners would mix new parts with old ones, and Hadoop refuses only at the end.
    output = options.output_dir
    if output and any(files.ls(fully_qualify_hdfs_path(output) if hadoop else output)):
        raise InputError(f"--output-dir {output} already holds files. Name a new one.")
    inputs = find_inputs(options.args, job.stdin, hadoop, settings.input, scratch)

    options.args = [bundle.url for bundle in inputs]
    if not hadoop:
        options.num_cores = options.num_cores or usable_cores()
    options.check_input_paths = False
    options.bootstrap_mrjob = False  # the nodes' Python has it, with the other dependencies
    # No task multiplies matrices, and starting those threads takes a share of a short task's time.
    options.cmdenv = {"OPENBLAS_NUM_THREADS": "1"} | (options.cmdenv or {})
    if options.runner in ("local", "hadoop"):
        options.py_files = [*(options.py_files or []), str(_archive(job, scratch))]

    splittable = all(source.schema for bundle in inputs for source in bundle.sources)
    plan = replace(job.plan, inputs={each.key: each for each in inputs}, split_files=splittable)
    findings = _validated(job, plan, scratch)
    while (revised := findings.revised(plan)) is not plan:
        plan, findings = revised, _validated(job, revised, scratch)
    plan = findings.completed(plan)
    if options.runner == "local":  # a tile for each core, at least
        cores = options.num_cores
        blocks = max(plan.blocks, math.ceil(math.sqrt(cores)))
        plan = replace(plan, blocks=blocks, link_blocks=max(plan.link_blocks, cores))
    _log.info(f"The input is sound. Blocks: {plan.blocks}; tiles: {plan.blocks**2}.")
    _hand_over(plan, job, scratch)


def _validated(job: RatingsJob, plan: Plan, scratch: Path) -> Findings:
    _log.info("Checking the input.")
    validation = ValidationJob(["--no-conf", *job.options.args])
    validation.options.num_cores = job.options.num_cores
    # Local files have to pass through this machine anyway, so they are checked in this process.
    if any(is_uri(bundle.sources[0].url) for bundle in plan.inputs.values()):
        validation.options = copy.deepcopy(job.options)
        validation.options.output_dir = validation.options.step_output_dir = None
    _hand_over(plan, validation, scratch)
    with validation.make_runner() as runner:
        try:
            runner.run()
        except StepFailedException as error:
            raise CorateError(f"the input could not be checked. {error}") from None
        return gathered_findings(validation.parse_output(runner.cat_output()))


def _hand_over(plan: Plan, job: RatingsJob, scratch: Path) -> None:
    job.plan = plan
    job.options.upload_files = [*(job.options.upload_files or []), str(plan.save(scratch))]


def _archive(job: RatingsJob, scratch: Path) -> Path:
    """mrjob ships only the job's own script: add this package, and the scripts that it extends."""
    package = zip_package(scratch)
    with zipfile.ZipFile(package, "a") as archive:
        for name in archive.namelist():
            # Python caches nothing from a zip. Another version of it passes over this bytecode.
            if name.removesuffix(".py").removesuffix("/__init__").replace("/", ".") in sys.modules:
                compiled, unchecked = scratch / "module.pyc", PycInvalidationMode.UNCHECKED_HASH
                source = _PACKAGE.parent / name
                py_compile.compile(str(source), str(compiled), name, invalidation_mode=unchecked)
                archive.write(compiled, f"{name}c")
        for parent in type(job).mro()[1:]:
            if issubclass(parent, RatingsJob) and "." not in parent.__module__:
                archive.write(parent.mr_job_script(), f"{parent.__module__}.py")
    return package
