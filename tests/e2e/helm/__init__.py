"""The life of one release, from the image's build to a second install. Each test builds on those before it.

So the files are numbered. `make test` runs the first, and `make slow` all.
"""

import pytest

pytest.register_assert_rewrite("tests.e2e.helm.common")
