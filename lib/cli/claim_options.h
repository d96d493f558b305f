/* The options of the tools that take claims. */
#pragma once

#include "cli/options.h"
#include "judge/claims/load.h"

/* clang-format off */
#define CLAIM_OPTIONS(claims) \
    {.name = "claims", .kind = OPTION_LIST, .value = &(claims).files, .argument = "FILE", \
     .help = "read claims from FILE; repeatable"}, \
    {.name = "claim", .kind = OPTION_LIST, .value = &(claims).lines, .argument = "TEXT", \
     .help = "one claim; repeatable"}, \
    {.name = "define", .letter = 'D', .kind = OPTION_LIST, .value = &(claims).defines, .argument = "NAME=VALUE", \
     .help = "set $NAME in claims; repeatable"}
/* clang-format on */
