"""The detectors. This one list feeds `detect`, the settings file and the runbooks in the docs."""

from kubewake.analytics.detectors import container_failure, node_failure, pending, rejected_create, skew, storm

DETECTORS = {
    module.DETECTOR.name: module.DETECTOR
    for module in (storm, skew, pending, rejected_create, container_failure, node_failure)
}
