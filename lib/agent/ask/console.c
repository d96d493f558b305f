#include "agent/ask/inquiry.h"

#include <editline/readline.h>
#include <locale.h>
#include <strings.h>
#include <unistd.h>

static char *read_question(void)
{
    char *line = NULL;
    if (isatty(STDIN_FILENO))
        return readline("ks> ");
    if (getline(&line, &(size_t){0}, stdin) < 0)
        free(TAKE(line));
    return line;
}

int inquiry_converse(struct inquiry *inquiry)
{
    setlocale(LC_CTYPE, "");
    for (;;) {
        AUTO_FREE char *line = read_question();
        char *question = line ? line + strspn(line, " \t") : NULL;
        if (question)
            question[strcspn(question, "\r\n")] = '\0';
        if (!question || strcasecmp(question, "quit") == 0 || strcasecmp(question, "exit") == 0)
            return 0;
        if (*question && isatty(STDIN_FILENO))
            add_history(question);
        if (*question && inquiry_answer(inquiry, question) < 0)
            return -1;
    }
}
