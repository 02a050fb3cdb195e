// cooperative_groups.h has all of this header.
#pragma once

#include <cooperative_groups.h>
