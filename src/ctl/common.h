// What all of idgenctl takes for granted, as the server's code does postgres.h: containers, text,
// errors, messages and time.
#pragma once

#include "ctl/standard.h"
#include "ctl/util/console.h"
#include "ctl/util/error.h"
#include "ctl/util/interrupt.h"
#include "ctl/util/obstacles.h"
#include "ctl/util/settings.h"
#include "ctl/util/stall.h"
#include "ctl/util/stopwatch.h"
#include "ctl/util/text.h"
