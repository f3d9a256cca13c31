import pandas as pd
import pytest
from scipy import stats


@pytest.fixture
def mixed_inputs(rng):
    """120 rows of a text input, an integer input and two continuous inputs."""
    return pd.DataFrame(
        {
            "grid": rng.choice(["coal", "wind"], 120),
            "pumps": rng.choice([1, 2, 5], 120),
            "load": stats.gumbel_r(10, 2).rvs(120, random_state=rng),
            "width": rng.random(120),
        }
    )
