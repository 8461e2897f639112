from coinclust.study.axes import expand_sweep


def test_sweep_values_are_exact_decimals():
    assert expand_sweep({"start": 0.1, "stop": 0.5, "step": 0.1}) == [0.1, 0.2, 0.3, 0.4, 0.5]
    assert repr(expand_sweep({"start": 10, "stop": 19, "step": 4})) == "[10, 14, 18]"
