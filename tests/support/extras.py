import pytest

from mlbcli.video.pose.models import is_installed

needs_pose = pytest.mark.skipif(not is_installed(), reason="the pose extra is not installed")
