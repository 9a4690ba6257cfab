"""A fork's pull request on GitHub Actions, from mixed failures to green."""

from bot.config import CONFIG_PATH
from bot.demo.narrator import Narrator

GPU_JOBS = [f"gpu ({version})" for version in ("11.8", "12.4", "12.8", "13.0")]
COMPILE_ERROR = """\
[ 62%] Building CXX object CMakeFiles/widgets.dir/src/gear.cpp.o
src/gear.cpp:41:7: error: 'sprocket' was not declared in this scope
   41 |       sprocket.turn(teeth);
      |       ^~~~~~~~
make: *** [Makefile:91: all] Error 2
##[error]Process completed with exit code 2.
"""
DISK_FULL = """\
error: unable to create temporary file: No space left on device
fatal: unpack-objects failed
##[error]The process 'git' failed with exit code 128
"""
NO_NETWORK = """\
curl: (6) Could not resolve host: downloads.example.com
##[error]Process completed with exit code 6.
"""


async def play(narrator: Narrator) -> None:
    async with narrator.stage("A pull request on GitHub Actions") as stage:
        repo = stage.github.repository("acme/widgets")
        repo.files[CONFIG_PATH] = "auto_retest: true\n"
        pull = repo.open_pull(author="contributor", fork=True)

        narrator.say("1. A contributor opens a pull request. A compiler objects, and two machines have full disks.")
        build, gpu = pull.start_run("Build", ["linux-clang", "macos"]), pull.start_run("GPU", [*GPU_JOBS, "gpu-docs"])
        build.fail("linux-clang", COMPILE_ERROR)
        for index, job in enumerate(GPU_JOBS):
            gpu.fail(job, DISK_FULL, runner=("elm", "oak")[index % 2])
        await narrator.show(stage, pull)

        narrator.say("2. The GPU run finishes. The repository has auto_retest on, so its faults are rerun.")
        build.succeed_rest()
        gpu.succeed_rest()
        await narrator.show(stage, pull)

        narrator.say("3. They pass, and the contributor pushes a fix. One job then loses its network, twice.")
        gpu.succeed_rest()
        pull.push()
        pull.start_run("GPU", [*GPU_JOBS, "gpu-docs"]).succeed_rest()
        build = pull.start_run("Build", ["linux-clang", "macos"])
        build.succeed("linux-clang")
        build.fail("macos", NO_NETWORK)
        await stage.settled()
        build.fail("macos", NO_NETWORK)
        await narrator.show(stage, pull)

        narrator.say("4. The contributor comments /retest.")
        pull.comment("contributor", "/retest")
        await narrator.show(stage, pull)

        narrator.say("5. The job passes.")
        build.succeed_rest()
        await narrator.show(stage, pull)
