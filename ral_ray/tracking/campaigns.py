"""Copies a campaign's progress to MLflow, as one run. If MLflow is away, a later command catches up."""

import logging
from pathlib import Path

from ral_ray.campaign.record import Progress
from ral_ray.campaign.settings import CampaignSettings
from ral_ray.config.section import flatten
from ral_ray.util.process import silence_libraries

CAMPAIGN_TAG, POINTS_TAG = "ral_ray.campaign", "ral_ray.points"


def copy_progress(
    campaign_id: str, folder: Path, settings: CampaignSettings, progress: list[Progress]
) -> None:
    silence_libraries()
    try:
        _copy(campaign_id, folder, settings, progress)
    except Exception as error:  # no failure of MLflow, its database or its server may stop the labelling
        reason = " ".join(str(error).split())[:200]
        logging.getLogger("ral_ray").warning(
            "MLflow is not available, and will catch up when it is: %s", reason
        )


def _copy(campaign_id: str, folder: Path, settings: CampaignSettings, progress: list[Progress]) -> None:
    # MLflow reads its switches as it is imported.
    from mlflow.entities import Metric, Param, RunTag

    from ral_ray.tracking.client import configure_client, connect

    configure_client(timeout_seconds=3)
    client, experiment = connect()
    found = client.search_runs([experiment], f"tags.`{CAMPAIGN_TAG}` = '{campaign_id}'")
    tags = {CAMPAIGN_TAG: campaign_id}
    run = found[0] if found else client.create_run(experiment, tags=tags, run_name=folder.resolve().name)
    if fresh := progress[int(run.data.tags.get(POINTS_TAG, 0)) :]:
        metrics = [
            Metric(name, value, int(point.time * 1000), point.labelled)
            for point in fresh
            for name, value in point.metrics.items()
        ]
        parameters = [Param(key, str(value)) for key, value in flatten(settings.model_dump()).items()]
        client.log_batch(run.info.run_id, metrics, [] if run.data.params else parameters)
        client.log_batch(run.info.run_id, tags=[RunTag(POINTS_TAG, str(len(progress)))])
        client.set_terminated(run.info.run_id)
