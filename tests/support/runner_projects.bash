# Small projects for the real test runners. Each function makes one in the current directory, and names in $SOURCE the
# file that holds "a + b" and a limit of 1000. Two of the three tests are in one file, and the third is in another place.
# shellcheck disable=SC2034,SC2016 # the suite uses $SOURCE, and single quotes keep variables for make and the shell

# put FILE LINE...
put() {
    mkdir -p "$(dirname "$1")"
    printf '%s\n' "${@:2}" >"$1"
}

python_project() {
    local head=('import os, unittest' 'from calc import add' 'class Add(unittest.TestCase):')
    local skip='    @unittest.skipIf(os.getenv("NO_DEVICE"), "no device")'
    SOURCE=calc.py
    put calc.py 'LIMIT = 1000' 'def add(a, b):' '    return min(a + b, LIMIT)'
    put tests/test_add.py "${head[@]}" "$skip" '    def test_zero(self): self.assertEqual(add(0, 0), 0)' \
        "$skip" '    def test_small(self): self.assertEqual(add(1, 2), 3)'
    put tests/more/test_more.py "${head[@]}" "$skip" '    def test_large(self): self.assertEqual(add(100, 200), 300)' \
        '    if os.getenv("KNOWN_BUG"):' '        test_bug = unittest.expectedFailure(lambda self: self.fail())'
    touch tests/__init__.py tests/more/__init__.py
    put Makefile 'test:' $'\tpytest $(EXTRA)'
    put .gitignore .pytest_cache
}

# c_test FILE SUM...: a program that checks one sum for each argument.
c_test() {
    local checks=("${@:2}")
    put "$1" '#include <stdio.h>' '#include <stdlib.h>' 'int add(int a, int b);' 'int main(void) {' \
        "    if (getenv(\"NO_DEVICE\")) { puts(\"0 passed\"); return ${SKIP_STATUS:-77}; }" \
        "$(printf '    if (%s) return 1;\n' "${checks[@]}")" "    puts(\"${#checks[@]} passed\");" '}'
}

c_source() {
    SOURCE=calc.c
    put calc.c 'int add(int a, int b) { return a > 1000 ? a : a + b; }'
}

make_project() {
    c_source
    put extra.c 'int extra;'
    SKIP_STATUS=0 c_test tests/test_add.c 'add(0, 0) != 0' 'add(1, 2) != 3'
    SKIP_STATUS=0 c_test tests/test_more.c 'add(100, 200) != 300'
    put Makefile 'TESTS ?= tests/test_add tests/test_more' 'all: $(TESTS)' '$(TESTS): calc.o extra.o' \
        'test: all' $'\tfor each in $(TESTS); do $(RUNNER) $$each || exit; done' 'style:' $'\twc -l calc.c'
    put tests/Makefile 'clean:' $'\trm -f *.log'
    put .gitignore '*.o' tests/test_add tests/test_more
}

c_programs() {
    c_source
    c_test tests/test_zero.c 'add(0, 0) != 0'
    c_test tests/test_add.c 'add(1, 2) != 3'
    c_test more/test_more.c 'add(100, 200) != 300'
}

automake_project() {
    c_programs
    put configure.ac 'AC_INIT([calc], [1])' 'AM_INIT_AUTOMAKE([foreign])' AC_PROG_CC AC_PROG_RANLIB \
        'AC_CONFIG_FILES([Makefile tests/Makefile more/Makefile])' AC_OUTPUT
    put Makefile.am 'SUBDIRS = . tests more' 'noinst_LIBRARIES = libcalc.a' 'libcalc_a_SOURCES = calc.c'
    put tests/Makefile.am 'check_PROGRAMS = test_zero test_add' 'TESTS = $(check_PROGRAMS)' 'LDADD = ../libcalc.a'
    put more/Makefile.am 'check_PROGRAMS = test_more' 'TESTS = $(check_PROGRAMS)' 'LDADD = ../libcalc.a'
    put .gitignore '*.[oa]' '*.log' '*.trs' .deps autom4te.cache Makefile config.status test_zero test_add test_more
    autoreconf -i
    ./configure -q
}

cmake_project() {
    local each=('add_executable(test_${name} test_${name}.c)' 'target_link_libraries(test_${name} calc)'
        'add_test(${name} test_${name})' 'set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)' 'endforeach()')
    c_programs
    put CMakeLists.txt 'cmake_minimum_required(VERSION 3.13)' 'project(calc C)' 'enable_testing()' 'add_library(calc calc.c)' \
        'add_subdirectory(tests)' 'add_subdirectory(more)'
    put tests/CMakeLists.txt 'foreach(name zero add)' "${each[@]}"
    put more/CMakeLists.txt 'foreach(name more)' "${each[@]}"
    put .gitignore build Testing
    cmake -B build
    cmake --build build
}

bats_project() {
    local setup='setup() { [ -z "$NO_DEVICE" ] || skip; source "${BATS_TEST_DIRNAME%/test*}/calc.sh"; }'
    SOURCE=calc.sh
    put calc.sh 'limit=1000' 'add() { local a=$1 b=$2; echo $((a + b)); }'
    put test/add.bats "$setup" '@test zero {' '[ "$(add 0 0)" = 0 ]' '}' '@test small {' '[ "$(add 1 2)" = 3 ]' '}'
    put test/more/more.bats "$setup" '@test large {' '[ "$(add 100 200)" = 300 ]' '}'
}

# The second crate has a test only with the feature "own".
cargo_project() {
    local test='#[test] #[cfg_attr(feature = "no-device", ignore)]'
    local package=('version = "0.1.0"' 'edition = "2021"' '[lib]' 'doctest = false' '[features]' 'no-device = []')
    SOURCE=calc/src/lib.rs
    put Cargo.toml '[workspace]' 'members = ["calc", "other"]' 'resolver = "2"'
    put calc/Cargo.toml '[package]' 'name = "calc"' "${package[@]}"
    put calc/src/lib.rs 'pub fn add(a: i32, b: i32) -> i32 { (a + b).min(1000) }' '#[cfg(test)]' 'mod tests {' \
        "$test" 'fn test_zero() { assert_eq!(super::add(0, 0), 0); }' "$test" 'fn small() { assert_eq!(super::add(1, 2), 3); }' '}'
    put calc/tests/more.rs "$test" 'fn large() { assert_eq!(calc::add(100, 200), 300); }'
    put other/Cargo.toml '[package]' 'name = "other"' "${package[@]}" 'own = []'
    put other/src/lib.rs '#[test] #[cfg(feature = "own")]' 'fn own() {}'
    put .gitignore target Cargo.lock
}

go_project() {
    local check='func check(t *testing.T, ok bool) { if os.Getenv("NO_DEVICE") != "" { t.Skip() }; if !ok { t.Fail() } }'
    SOURCE=calc.go
    put go.mod 'module example.com/calc' 'go 1.19'
    put calc.go 'package calc' 'func Add(a, b int) int { if a > 1000 { return a }; return a + b }'
    put calc_test.go 'package calc' 'import ("os"; "testing")' "$check" \
        'func TestZero(t *testing.T) { check(t, Add(0, 0) == 0) }' 'func TestSmall(t *testing.T) { check(t, Add(1, 2) == 3) }'
    put more/more_test.go 'package more' 'import ("os"; "testing"; "example.com/calc")' "$check" \
        'func TestLarge(t *testing.T) { check(t, calc.Add(100, 200) == 300) }'
    put unused/unused.go 'package unused' 'const Limit = 1000'
}

node_project() {
    SOURCE=calc.js
    put package.json '{' '"name": "calc",' '"scripts": {"test": "node --test"}' '}'
    put calc.js 'exports.add = (a, b) => Math.min(a + b, 1000);'
    put helper.js 'const { add } = require("./calc");' 'module.exports = (name, a, b, sum) =>' \
        '  require("node:test")(name, { skip: !!process.env.NO_DEVICE }, () => require("assert").equal(add(a, b), sum));'
    put test/add.test.js 'const check = require("../helper");' 'check("zero", 0, 0, 0);' 'check("small", 1, 2, 3);'
    put test/more/more.test.js 'require("../../helper")("large", 100, 200, 300);'
}

mocha_project() {
    SOURCE=calc.js
    put package.json '{' '  "name": "calc",' '  "scripts": {"test": "mocha"}' '}'
    put calc.js 'exports.add = (a, b) => Math.min(a + b, 1000);'
    put test/add.js 'const { add } = require("../calc"), { equal } = require("assert");' 'it("zero", () => equal(add(0, 0), 0));' \
        'it("small", () => equal(add(1, 2), 3));' 'it("large", () => equal(add(100, 200), 300));'

    # Node.js from its makers does not look among the distribution's modules.
    export NODE_PATH=/usr/share/nodejs:/usr/lib/nodejs
}

# maven_plugin NAME: the newest version of it that the distribution has.
maven_plugin() {
    local version
    version=$(find "/usr/share/maven-repo/org/apache/maven/plugins/maven-$1-plugin" -mindepth 1 -maxdepth 1 -printf '%f\n' | sort -V | tail -n 1)
    echo "<plugin><artifactId>maven-$1-plugin</artifactId><version>$version</version></plugin>"
}

maven_project() {
    local imports='import org.junit.*; import static org.junit.Assert.*;'
    local before='@Before public void device() { Assume.assumeTrue(System.getenv("NO_DEVICE") == null); }'
    SOURCE=src/main/java/Calc.java
    put "$SOURCE" 'class Calc { static int add(int a, int b) { return Math.min(a + b, 1000); } }'
    put src/test/java/AddTest.java "$imports" 'public class AddTest {' "$before" \
        '@Test public void zero() { assertEquals(0, Calc.add(0, 0)); }' '@Test public void small() { assertEquals(3, Calc.add(1, 2)); }' '}'
    put src/test/java/MoreTest.java "$imports" 'public class MoreTest {' "$before" '@Test public void large() {' \
        'if (System.getenv("THROW") != null) throw new IllegalStateException();' 'assertEquals(300, Calc.add(100, 200)); }' '}'
    put pom.xml '<project><modelVersion>4.0.0</modelVersion><groupId>x</groupId><artifactId>calc</artifactId><version>1</version>' \
        '<properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target></properties>' \
        '<profiles><profile><id>lenient</id>' '<properties><maven.test.failure.ignore>true</maven.test.failure.ignore></properties>' \
        '</profile></profiles>' \
        '<dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency></dependencies>' \
        "<build><plugins>$(maven_plugin resources)$(maven_plugin compiler)$(maven_plugin surefire)</plugins></build></project>"

    # Maven may write to its repository, so it gets one of links to the distribution's files.
    cp -rs /usr/share/maven-repo "$OUTSIDE/repository"
    put .mvn/maven.config --offline "-Dmaven.repo.local=$OUTSIDE/repository"
    put .mvn/jvm.config -XX:TieredStopAtLevel=1
    put .gitignore target
}
