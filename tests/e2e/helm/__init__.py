"""The life of one release, from the image's build to a second install. Each test builds on those before it.

So the files are numbered, and the folder is run as a whole.
"""

import pytest

pytest.register_assert_rewrite("tests.e2e.helm.common")
