"""Short logs with no CI system's own markers."""

DISK_FULL = "Fetching changes\nerror: unable to create temporary file: No space left on device\nfatal: unpack failed"
COMPILE_ERROR = "make all\nsrc/gear.cpp:41:7: error: 'sprocket' was not declared in this scope\nmake: *** [all] Error 1"
SILENT = "building"
