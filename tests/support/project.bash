# Small projects in git, each with a fault in add() and a test that shows it.

# commit_project: makes the current directory a repository. Its files are a day old, so that no cache mistakes an edit.
commit_project() {
    find . -type f -exec touch -d yesterday {} +
    git init -q
    git add -A
    git commit -qm 'The start'
}

# python_project: makes the directory "project" and enters it. $FIX mends it, and $TESTS runs its two tests.
python_project() {
    mkdir -p "$WORK/project/tests"
    cd "$WORK/project" || return
    printf 'def add(a, b):\n    return a - b\n' >calc.py
    : >tests/__init__.py
    cat >tests/test_calc.py <<'END'
import unittest

from calc import add


class TestAdd(unittest.TestCase):
    def test_sum(self):
        self.assertEqual(add(1, 2), 3)
        self.assertEqual(add(2, 0), 2)

    def test_zero(self):
        self.assertEqual(add(1, 0), 1)
END
    echo '# Calc' >README.md
    echo '*.log' >.gitignore
    commit_project
    # shellcheck disable=SC2034 # the suites use these
    FIX="sed -i 's/a - b/a + b/' calc.py" TESTS='python3 -m unittest'
}

# c_project: the same in C. `make` builds the test program, and `make test` also runs it.
c_project() {
    mkdir -p "$WORK/project"/{src,tests}
    cd "$WORK/project" || return
    printf 'int add(int a, int b)\n{\n    return a - b;\n}\n' >src/calc.c
    cat >tests/test_calc.c <<'END'
#include <assert.h>

int add(int a, int b);

static void test_sum(void)
{
    assert(add(1, 2) == 3);
}

int main(void)
{
    test_sum();
    return 0;
}
END
    printf 'test_calc: tests/test_calc.c src/calc.c\n\tcc -pipe -o $@ $^\n\ntest: test_calc\n\t./test_calc\n' >Makefile
    commit_project
    # shellcheck disable=SC2034 # the suites use these
    FIX="sed -i 's/a - b/a + b/' src/calc.c" TESTS='make test'
}

# Puts the project back as it was committed first.
reset_project() {
    git reset -q --hard "$(git rev-list --max-parents=0 HEAD)"
    git clean -qfdx
}

# reason_of CLAIM: prints the reason of that claim's verdict in $VERDICTS.
reason_of() {
    jq -r --arg claim "$1" 'select(.claim == $claim) | .reason' "$VERDICTS"
}
