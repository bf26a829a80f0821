"""Command lines that list, find, create, copy, move and remove files.

The sandbox's clock, the sizes of its folders and its lack of root's privileges are not part of
what is simulated, so no line depends on them.
"""

FILES = ["a.txt", "b.txt", "empty", "data.csv", "'my notes.md'", ".hidden", "./nums.txt"]
FILES += ["src/main.py", "src/util.py", "src/lib/deep.c", "/app/logs/app.log"]
FOLDERS = ["src", "src/", "logs", "./logs/", "src/lib", "/app/src"]
NEW = ["new", "out.txt", "build", "build/", "src/new.py", "'new file'", "logs/old", "a.txt.bak"]
BAD = ["missing", "nope/x", "a.txt/x", "a.txt/", "src/gone.py", "'no such'", "*.zip", "''"]
GLOBS = ["*.txt", "src/*.py", "src/*", "*.{csv,tsv}", "logs/*", "*/", "[ab].txt"]

# Each {word} is drawn from PARTS; a bar separates alternatives.
PARTS = {
    "file": FILES,
    "folder": FOLDERS,
    "new": NEW,
    "any": FILES + FOLDERS * 2 + BAD + GLOBS,
    "target": NEW * 2 + FOLDERS * 2 + FILES[:3] + BAD[:4] + ["."],
    "deep": ["a/b/c", "src/lib/x/y", "./out/", "logs", "a.txt/x/y", "pkg/{src,tests}", "x/../y"],
    "link": ["link", "link", "link/", "link/main.py"],
    "ls": "||-l|-a|-A|-1|-R|-d|-F|-p|-la|-lh|-lA|-r|-C|-ld|-lR|-aF|-lF|-CF|--color=never|-lhr|-1a",
    "cp": "|||-r|-r|-R|-a|-p|-v|-rv|-f|-n|-rf|-rT",
    "mv": "||||-v|-f|-n|-T",
    "rm": "||-f|-r|-rf|-rf|-v|-rv|-d|-fv",
    "ln": "-s|-s|-sf|-sfn|-sv",
    "mode": "+x|+x|755|700|u+x|go-r|a+x|u=rwx,g=rx,o=|0775|g+w|a+rX|o=u|+t|999|x|u+q|g=u-w",
    "start": ".|.|.||src|src/|/app/src|src logs|missing|a.txt|./src/lib|logs missing",
    "depth": "|||-maxdepth 1|-maxdepth 2|-mindepth 1|-mindepth 2|-maxdepth 0|-depth",
    "test": (
        "|-type f|-type d|-name '*.py'|-name \"*.txt\"|-iname '*.MD'|-name *.txt|-name 'a*'|-empty"
        "|-path '*/lib/*'|-not -name '*.txt'|! -type d|-type f -size +0|-type f -size -50c"
        "|-type f -size 1k|-perm 644|-perm -u+x|-perm /111|-not -path './src/*'|-type l|-name '.*'"
        "|\\( -name '*.py' -o -name '*.c' \\)|-name '*.py' -o -name '*.log'|-type f,l|-executable"
        "|-path ./src -prune -o -type f|-name lib -prune -o -name '*.*'|-regex '.*\\.py'|-user root"
    ),
    "action": (
        "|||-print|-print0|-delete|-printf '%p\\n'|-printf '%f %y %d\\n'|-printf '%-12P %m\\n'"
        "|-type f -printf '%s\\t%h %M\\n'|-exec ls -d {} \\;|-exec ls -d {} +|-print -quit"
        "|-exec rm {} \\;|-exec rm -rf {} +|-exec rm -r {} \\;|-exec basename {} \\;|-exec ls {}"
        "|-type f -exec cp {} {}.bak \\;|-type f -exec chmod +x {} +|-type f -exec wc -l {} +"
    ),
    "items": [
        "ls",
        "ls src/*.py",
        "echo a.txt b.txt missing",
        "printf ''",
        "printf 'a b\\n\\n  c\\n'",
        "echo \"'my notes.md' a\\\\ b\"",
        "find src -type f",
        "cat a.txt",
    ],
    "xargs": "||-n1|-n 2|-r|-L1|-L 2|-d '\\n'|-t|-r -n3",
    "program": "|echo got|ls -d|rm|rm -f|touch|wc -l|basename -a|mkdir -p|dirname",
    "format": "%s|%a|'%a %n'|'%A %U:%G'|%F|'%n: %s bytes'|%N|'%-8a.'",
    "path": FILES + FOLDERS + BAD + ["/", ".", "..", "/app//src/", "src/../a.txt", "x.tar.gz"],
    "date": ["2020-01-02", "'2024-03-04 05:06:07'", "@1000000000", "2021-05-06T07:08:09"],
}

LINES = """
ls {ls}
ls {ls} {any}
ls {ls} {any}
ls {ls} {any} {any}
ls -lS *.txt *.csv; ls -Sr src/*.py
touch -d {date} {file}; ls -t *.txt src/*.py; ls -ltr *.txt
cp {cp} {any} {target}
cp {cp} {any} {target} && ls -R
cp {cp} {any} {any} {target}
cp -r {folder} {new} && find . -type f
cp -r src/. {target}
cp {any}
cp -t {target} {file}
mv {mv} {any} {target}
mv {mv} {any} {target}; find .
mv {any} {any} {target}
rm {rm} {any}
rm {rm} {any} {any}; ls
rm {rm} {target}
rmdir {any}
mkdir -p {deep} && rmdir -p {deep}
mkdir {new}; rmdir -v {new} {target}
mkdir {target}
mkdir {deep}
mkdir -p {deep} {target}
mkdir -pv {deep}
mkdir -m {mode} {new}
touch {target} {any}
touch -c {any}
touch -t 202001021530 {file} {new}; stat -c '%y %Y' {file}
touch -d {date} {file}; find . -type f ! -newer tabs.tsv -mtime +300 ! -newermt 2025-01-01
touch -d '3 days ago' x; touch -d '90 minutes ago' y; find x y -mtime +2; find x y -mmin -100
ln {ln} {any} {target}
ln {ln} {any} link; ls {ls} {link}
ln -s {file} link; readlink link; realpath link; cp {cp} link {target}
ln -s {folder} link; rm {rm} {link}; find link {test}
ln -s {folder} link; ln {ln} logs link; mv link {target}
chmod {mode} {any}
chmod -R {mode} {any}
chmod -v {mode} {file}; ls -lF {file}
chmod 755 {file}; chmod -x {file}; cp {cp} {file} {new}
chown root:root {any}
find {start} {depth} {test}
find {start} {depth} {test} {action}
find {start} {depth} {test} {action}
find {start} {test} {depth} {action}
find {start} {test} -print0 | xargs -0 {program}
{items} | xargs {xargs} {program}
{items} | xargs {xargs} {program}
{items} | xargs -I {} cp {} {target}
{items} | xargs -i echo '<{}>' {}
echo one two | tee {target}
echo more | tee -a {file} {target} >/dev/null
stat -c {format} {file} {file}
stat --printf '%n\\t%a\\n' {any}
du -b {file} {file} missing
du -ch *.txt
readlink -f {path}
readlink -e {path}
realpath {path} {path}
realpath -m {path}
realpath --relative-to={folder} {path}
basename {path}
basename {path} .txt; dirname {path} {path}
t=$(mktemp); cp {file} "$t"; stat -c '%a %s' "$t"; rm "$t"
d=$(mktemp -d); cp -r {any} "$d"; ls "$d"; rm -r "$d"
truncate -s 0 {any}
truncate -s 10 {target}; truncate -s -3 {file}; truncate -s +1K {file}
split -l 3 {file}
split -b 20 -d {any} part_
whoami; id -u; hostname
""".strip().splitlines()

RARE = "ls -z|cp -u a.txt c|rm|mkdir|touch|mv|chmod +x|ln a.txt hard|rm -rf .|ls -m|du -s empty"


def command(rng):
    if rng.random() < 0.03:
        return rng.choice(RARE.split("|"))
    line = rng.choice(LINES)
    for name, choices in PARTS.items():
        options = choices.split("|") if isinstance(choices, str) else choices
        while f"{{{name}}}" in line:
            line = line.replace(f"{{{name}}}", rng.choice(options), 1)
    return line
