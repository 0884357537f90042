"""Upgrades the card of a model file from version 1, which 0.1.0 and 0.2.0 wrote."""

from typing import Any

from classpulse.models.blend import Decision, blend_scores


def migrate_card(fields: dict[str, Any]) -> dict[str, Any]:
    """Return version 2 fields. Version 1's blend is linear, so it converts to decision weights."""
    fields = dict(fields)
    behaviors = fields.get("labels", [])[:-1]
    has_posture_rules = fields.get("architecture", {}).get("plain_postures", True)

    def convert_calibration(calibration: dict[str, Any]) -> Decision:
        decision: Decision = {}
        for label in behaviors:
            weight = calibration.get("cue_weight", 0)
            weight = weight and calibration.get("cue_weights", {}).get(label, weight)
            decision[label] = blend_scores(label, weight, has_posture_rules)
            decision[label]["bias"] = -calibration.get("thresholds", {}).get(label, 0)
            decision[label]["size"] = calibration.get("size_slopes", {}).get(label, 0)
        return decision

    fields["without_appearance"] = convert_calibration(fields.pop("without_cue", {}))
    if (calibration := fields.pop("with_cue", None)) is not None:
        fields["with_appearance"] = convert_calibration(calibration)
    return fields | {"version": 2}
