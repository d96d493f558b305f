/* ks-profile(1). Its options and its work are in lib/cli/profile_tool.c, where the other collectors find
 * them. */
#include "cli/nesting.h"

int main(int argc, char **argv)
{
    return collector_main(&profile_tool, argc, argv);
}
