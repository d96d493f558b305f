#include "judge/statements/names.h"

#include <ctype.h>

#define LONGEST_PATH 512
#define LONGEST_EXTENSION 10

static const char extensions[] =
    "ac adoc am asm astro awk bash bat bats bazel bib bzl c cc cfg cjs clj cljs cmake cnf conf cpp cr cs "
    "csproj css csv cts cu cue cxx dart db def dockerfile dts edn ejs el elm env erb erl ex exs f90 "
    "feature fish fs g4 gemspec gif glsl go golden gql gradle graphql groovy gz h haml hbs hcl hh hpp hs "
    "htm html hxx ico in inc ini ipynb j2 jar java jinja jl jpeg jpg js json json5 jsonc jsonl jsx kt "
    "kts ld less liquid lock lockfile log lua m4 md mdx mjs mk ml mli mm mts nim nix patch pdf pem php "
    "pl plist pm png po prisma properties proto ps1 pug pxd py pyi pyx rake rb rs rst sass sbt scala "
    "scss sh sln snap sol sql sqlite svelte svg swift tex tf tfvars tmp tmpl toml tpl ts tsv tsx twig "
    "txt vim vue wasm webp wgsl xaml xlsx xml yaml yml l y yy zig zip zsh bak orig R S avsc bicep cff "
    "cabal capnp cljc cmd coffee cshtml eex fbs fsproj gd gyp heex hlsl http jsp kdl mdc mustache njk "
    "nomad npy odin onnx org parquet pbxproj pcap pkl pot pp psm1 qml razor rego resx rkt rmd rpm spec "
    "storyboard sv tcl textproto thrift ttf vb vhd wav woff2 xcconfig xib xsd xsl stderr stdout config "
    "desktop rules service socket";
static const char code_extensions[] =
    "astro bash bats c cc cjs clj cpp cs css cu cxx dart ejs elm erb erl ex exs go groovy hbs h hh hpp "
    "hs java jl js jsx kt kts lua mjs ml mm nim php pl pm ps1 py pyx rb rs scala scss sh sol svelte "
    "swift tf ts tsx vue zig zsh";
/* These are also common as members of objects, so they count only after a slash. */
static const char member_extensions[] =
    "l y db def env lock log patch in inc fs less zip feature el cmd http org spec config desktop rules "
    "service socket pp stderr stdout";
static const char known_files[] =
    "Makefile makefile GNUmakefile Dockerfile Containerfile Jenkinsfile Gemfile Rakefile Procfile "
    "Vagrantfile Justfile justfile Pipfile Brewfile Caddyfile Podfile Kconfig CODEOWNERS gradlew "
    "gradlew.bat lombok.config web.config app.config nuget.config Doxyfile Fastfile Guardfile Tiltfile "
    "Earthfile Snakefile go.mod go.sum go.work meson.build MANIFEST.in requirements.in Makefile.in "
    "Cargo.lock yarn.lock poetry.lock uv.lock Gemfile.lock Pipfile.lock composer.lock flake.lock "
    "mix.lock pubspec.lock bun.lock Podfile.lock pdm.lock deno.lock py.typed debug.log nohup.out "
    "Gopkg.lock parser.y parse.y grammar.y lexer.l scanner.l";
/* In prose these mean a document, whatever its file is called. */
static const char marked_files[] =
    "LICENSE COPYING NOTICE AUTHORS VERSION BUILD WORKSPACE node_modules __pycache__";
static const char products[] =
    "node.js next.js vue.js nuxt.js react.js express.js three.js d3.js chart.js nest.js ember.js "
    "angular.js backbone.js moment.js day.js alpine.js solid.js p5.js pdf.js highlight.js video.js "
    "discord.js ethers.js res.json response.json req.json request.json resp.json r.json express.json "
    "llama.cpp docs.rs";
static const char top_directories[] =
    "src lib libs bin sbin app apps cmd pkg internal test tests spec docs doc scripts script tools "
    "config include packages crates services examples vendor third_party public assets static debian "
    "hooks libexec completions man deploy ci ops infra etc usr var tmp opt home build dist target";
/* The files in these often have no extension. */
static const char program_directories[] =
    "bin sbin libexec scripts script hooks completions debian .githooks .husky";
/* These begin the name of a program, a package, a media type or a branch. */
static const char not_directories[] =
    ". net encoding os io crypto math application text image origin upstream feature release fix";
static const char not_dotfiles[] = "net then catch map filter unwrap length value com org io so o a d pyc";

bool word_listed(const char *list, struct bytes word)
{
    if (!word.size || memchr(word.data, ' ', word.size))
        return false;
    const char *end = list + strlen(list);
    for (const char *at = list; (at = memmem(at, (size_t)(end - at), word.data, word.size)); at++)
        if ((at == list || at[-1] == ' ') && (at[word.size] == ' ' || !at[word.size]))
            return true;
    return false;
}

const char *last_component(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static bool is_product(const char *name)
{
    AUTO_FREE char *lower = xstrdup(name);
    for (char *at = lower; *at; at++)
        *at = (char)tolower((uint8_t)*at);
    return word_listed(products, bytes_of(lower));
}

static bool is_file_name(const char *name, bool in_directory)
{
    if (word_listed(known_files, bytes_of(name)) || starts_with(name, "Dockerfile.") ||
        starts_with(name, ".env"))
        return true;
    const char *dot = strrchr(name, '.');
    if (!dot)
        return false;
    struct bytes extension = bytes_of(dot + 1);
    if (dot == name) {
        /* Neither a bare extension nor a CSS class or a method is a dotfile. */
        bool usual = ends_with(name, "rc") || ends_with(name, "ignore") || ends_with(name, "config") ||
                     ends_with(name, "-version") || ends_with(name, "cache") || starts_with(name, ".git") ||
                     starts_with(name, ".clang") ||
                     word_listed("flake8 coverage DS_Store htaccess tool-versions mailmap rspec profile "
                                 "vscode idea venv husky "
                                 "circleci nojekyll bazelversion",
                                 extension);
        return (usual || in_directory) && !word_listed(not_dotfiles, extension);
    }
    if (ends_with(name, ".example") || ends_with(name, ".h.in") || ends_with(name, ".1.in") ||
        ends_with(name, ".pc.in") || ends_with(name, ".sample"))
        return true;
    if (in_directory)
        return word_listed(extensions, extension) ||
               word_listed("t m r s d v timer 1 5 7 8 bin dat", extension);
    bool member = word_listed(member_extensions, extension) && !strchr(name, '-') &&
                  !(strchr(name, '_') && word_listed("stderr stdout", extension));
    return word_listed(extensions, extension) && !member && !is_product(name) &&
           !starts_with(name, "self.") && !starts_with(name, "this.");
}

/* Whether the name ends like a file's, whether or not the extension is known. */
static bool has_extension(const char *name)
{
    const char *dot = strrchr(name, '.');
    if (!dot || dot == name || streq(dot, ".d"))
        return false;
    size_t letters = strspn(dot + 1, "abcdefghijklmnopqrstuvwxyz-");
    return letters && letters <= LONGEST_EXTENSION && !dot[1 + letters];
}

static bool is_manual_page(const char *name)
{
    return word_listed(".1 .5 .7 .8", bytes_of(name + strspn(name, "abcdefghijklmnopqrstuvwxyz-_"))) &&
           name[0] != '.';
}

static bool is_path(const char *path, bool marked)
{
    bool letters = false;
    for (const char *at = path; *at; at++) {
        if (!isalnum((uint8_t)*at) && isascii(*at) && !strchr("/._-+*~@[]$()", *at))
            return false;
        letters |= isalpha((uint8_t)*at) != 0;
    }
    if (!letters || strchr("-@$([", path[0]) || strstr(path, "//") || strstr(path, "...") ||
        strstr(path, "()"))
        return false;
    const char *name = last_component(path);
    if (name == path)
        return is_file_name(name, false) ||
               (marked && (word_listed(marked_files, bytes_of(name)) || is_manual_page(name)));

    const char *first = path + (path[0] == '/');
    AUTO_FREE char *top = xmemdup(first, strcspn(first, "/"));
    /* A host name begins a URL or a Go package, and a file before the slash makes a choice: "a.c/a.h". */
    if (top[0] != '.' && strchr(top, '.') && !ends_with(top, ".d") && *name)
        return false;
    if (path[0] == '/' && word_listed("etc usr var tmp opt home root srv Users workspace", bytes_of(top)))
        return true;
    if (path[0] == '/')
        return strchr(first, '/') && is_file_name(name, true) &&
               !word_listed("api v1 v2 static", bytes_of(top));
    bool in_tree = strchr(first, '/') != name - 1 || (marked && !word_listed(not_directories, bytes_of(top)));
    if (!*name || is_file_name(name, true) || name[0] == '*' || (in_tree && has_extension(name)) ||
        (marked && word_listed(marked_files, bytes_of(name))))
        return true;
    /* Without an extension it could as well be a branch, a package or two words. */
    bool branch_like = word_listed("test docs build", bytes_of(top)) && strchr(name, '-');
    bool usual = (top[0] == '.' && isalpha((uint8_t)top[1])) || word_listed(top_directories, bytes_of(top));
    return usual && !branch_like &&
           (marked || word_listed("src bin scripts pkg cmd completions libexec", bytes_of(top)));
}

/* "docs/User Guide.md" is one path, unlike a program with an argument, as in "bin/show a.md". */
static bool is_spaced_path(const char *path)
{
    const char *name = last_component(path), *space = strchr(path, ' ');
    if (name == path || !space || space < name || strstr(path, " -") ||
        memchr(name, '.', (size_t)(space - name)))
        return false;
    AUTO_FREE char *joined = xstrdup(path);
    for (char *at = joined; (at = strchr(at, ' '));)
        *at = '_';
    return word_listed("docs doc src assets public notes static", (struct bytes){path, strcspn(path, "/")}) &&
           is_path(joined, true) && is_file_name(last_component(joined), true);
}

char *name_as_path(const char *name, bool marked)
{
    size_t length = strcspn(name, ":#");
    const char *rest = name + length;
    if (!length || length > LONGEST_PATH)
        return NULL;
    if (*rest && !isdigit((uint8_t)rest[1]) && !(rest[1] == 'L' && isdigit((uint8_t)rest[2])))
        return NULL;
    if (strchr(rest, ' '))
        return NULL;
    AUTO_FREE char *path = xmemdup(name, length);
    return is_path(path, marked) || (marked && is_spaced_path(path)) ? TAKE(path) : NULL;
}

bool path_names_directory(const char *path)
{
    const char *name = last_component(path);
    if (word_listed(program_directories, (struct bytes){path, strcspn(path, "/")}) || path[0] == '/')
        return !*name;
    return !is_file_name(name, true) && !has_extension(name) && !isupper((uint8_t)name[0]) &&
           !streq(name, "crontab");
}

bool path_names_tests(const char *path)
{
    for (const char *at = path; *at; at++) {
        bool begins = at == path || !isalpha((uint8_t)at[-1]);
        if (starts_with(at, "Test") || (begins && (starts_with(at, "test") || starts_with(at, "spec/"))))
            return true;
    }
    return strstr(path, ".spec.") || strstr(path, "_spec.") || ends_with(path, ".bats");
}

bool path_names_code(const char *path)
{
    const char *name = last_component(path), *dot = strrchr(name, '.');
    if (word_listed("Makefile Dockerfile CMakeLists.txt", bytes_of(name)) ||
        (!dot && starts_with(path, "bin/") && *name))
        return true;
    return dot && word_listed(code_extensions, bytes_of(dot + 1));
}

bool path_names_data(const char *path)
{
    const char *dot = strrchr(last_component(path), '.');
    return dot &&
           word_listed("csv tsv json jsonl log txt db sqlite parquet xlsx xml gz zip", bytes_of(dot + 1));
}

bool path_names_harness(const char *path)
{
    const char *name = last_component(path);
    return word_listed("conftest.py pytest.ini tox.ini noxfile.py phpunit.xml .rspec spec_helper.rb",
                       bytes_of(name)) ||
           starts_with(name, "jest.") || starts_with(name, "vitest.") || starts_with(name, ".mocharc") ||
           starts_with(name, "karma.conf") || starts_with(name, "setupTests.") ||
           starts_with(name, "run_tests") || starts_with(name, "run-tests");
}

bool name_is_test(const char *name)
{
    if (strchr(name, ' '))
        return false;
    if (starts_with(name, "test_") || strstr(name, "::test") || strstr(name, "::Test") ||
        strstr(name, ".test_") || starts_with(name, "tests::") || starts_with(name, "it_"))
        return true;
    if (starts_with(name, "Test") || starts_with(name, "test"))
        return isupper((uint8_t)name[strlen("test")]);
    const char *suffix = strstr(name, "Test");
    return ends_with(name, "_test") || ends_with(name, "Spec") ||
           (ends_with(name, "IT") && strpbrk(name, "aeiou")) ||
           (suffix && (streq(suffix, "Tests") || !isalpha((uint8_t)suffix[strlen("Test")])));
}
