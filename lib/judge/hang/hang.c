#include "judge/hang/hang.h"

void hang_explain(strings *lines, const struct model *model)
{
}

void hang_describe_threads(strings *lines, const struct model *model)
{
}
