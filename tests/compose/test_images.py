"""The two images. The other Compose tests then find their layers built."""

import pytest

from tests.compose.machines import Server, docker

pytestmark = [pytest.mark.slow, pytest.mark.images, pytest.mark.timeout(1800)]


def test_the_images_build_and_only_the_sandboxs_has_a_compiler(source, tmp_path):
    Server(tmp_path, source).build()

    def inside(image):
        return docker("run", "--rm", "--network=none", image, "sh", "-c", "id -u; command -v cc || true").split()

    assert inside("maggiordomo-test-services") == ["10001"]
    assert inside("maggiordomo-test-sandbox") == ["10001", "/usr/bin/cc"]
