/* ks-record(1). Its options and its work are in lib/cli/record_tool.c, where the other collectors find them.
 */
#include "cli/nesting.h"

int main(int argc, char **argv)
{
    return collector_main(&record_tool, argc, argv);
}
