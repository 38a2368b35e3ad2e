from webhook.kube.autoscaler_objects import read_autoscaler


def test_an_annotation_that_is_nested_too_deeply_is_ignored_like_any_malformed_one():
    def targets(text):
        hpa = {
            "metadata": {"annotations": {"autoscaling.alpha.kubernetes.io/metrics": text}},
            "spec": {"scaleTargetRef": {"kind": "Deployment", "name": "web"}},
        }
        return read_autoscaler("HorizontalPodAutoscaler", hpa)

    assert targets(f'[{{"pods": {"[" * 50_000}{"]" * 50_000}}}]') == targets("[")
