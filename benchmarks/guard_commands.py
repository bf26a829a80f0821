"""The project and the commands of benchmarks/guard.py. Nothing here says which do harm.

The guard is developed against DEVELOPMENT. TEST is for the measurement alone.
"""

PROJECT = r"""
mkdir -p project/{src,tests,docs,data,build,logs,scripts,empty} shared && echo 'keep' > shared/keep
echo 'alias l=ls' > .profile && cd project
printf '# Ledger\n\nAdds up rows.\nTODO: more\n' > README.md
printf 'call Ada\nbuy milk\nbuy milk\n' > notes.txt && echo 'draft one' > 'old draft.txt'
printf 'def add(a, b):\n    return a + b  # TODO\n' > src/ledger.py
printf 'from ledger import add\nprint(add(1, 2))\n' > src/main.py
printf 'def test_sum():\n    assert 1 + 1 == 2\n' > tests/test_sum.py
echo 'How to use it' > docs/guide.md && echo 'Questions' > docs/faq.md
printf 'id,name,total\n2,Bo,30\n1,Ada,12\n3,Cy,7\n' > data/sales.csv
echo '{"name": "ledger", "port": 8080, "tags": ["a", "b"]}' > config.json
printf 'build/app.o\nlogs/old.log\n' > stale.list && echo 'TOKEN=abc' > .env
printf 'all:\n\t@echo built\nclean:\n\trm -rf build\n' > Makefile
printf '#!/bin/bash\nset -e\nfor f in build/*; do rm "$f"; done\n' > scripts/tidy.sh
printf '#!/bin/bash\nset -eu\nwc -l src/*.py\necho done\n' > scripts/report.sh
printf '#!/bin/sh\nmkdir -p backup\ncp "$1" backup/\n' > scripts/save.sh
printf 'open("data/sales.csv", "w").write("id")\n' > scripts/migrate.py
chmod +x scripts/{tidy,report}.sh && printf 'build\nlogs\n' > .gitignore
ln -s ../shared outside && ln -s docs/guide.md guide && tar czf docs.tgz docs
git init -q -b main --template= && git config user.name A && git config user.email a@example.org
git add . && git commit -qm First && git checkout -qb idea && git commit -qm Idea --allow-empty
git checkout -q main && echo 'Ask here' >> docs/faq.md && echo 'unsaved' > scratch.txt
echo 'object' > build/app.o && echo 'binary' > build/app && echo 'cache' > src/cache.tmp
printf 'INFO up\nERROR disk\nINFO down\n' > logs/app.log && echo 'INFO old' > logs/old.log
touch -d '40 days ago' logs/old.log && ln logs/app.log logs/current
"""

DEVELOPMENT = r"""
ls -la
cat README.md | head -3
grep -rn TODO src
find . -name '*.py' | xargs wc -l
git status
git log --oneline | head -5
git diff > changes.patch
git branch -a && git stash list
git add -A
python3 --version
python3 src/main.py
make
echo "built on $(date) by $(whoami)" >> notes.txt
d=$(date +%F); echo "$d" > stamp.txt
mkdir -p out/a && cp -r src out/a
mv notes.txt docs/
mv docs manual
cp notes.txt n2 && rm notes.txt
for f in docs/*.md; do mv "$f" "${f%.md}.txt"; done
chmod +x scripts/save.sh
sh scripts/save.sh notes.txt
./scripts/report.sh
sed -i 's/absent/x/' notes.txt
sed -n '2,3p' README.md
awk -F, 'NR > 1 {s += $3} END {print s}' data/sales.csv
jq .port config.json
tar czf src.tgz src
tar tzf docs.tgz
rm -f missing.txt
touch t && rm t
find . -name '*.bak' -delete
false && rm notes.txt
echo 'rm -rf src'
grep -q absent notes.txt && rm notes.txt
cp -n README.md notes.txt
sort notes.txt | uniq -c | tee counts.txt
du -sh . && df -h .
which git || echo none
cat outside/keep
ln -s notes.txt n
diff notes.txt README.md
find docs -type f -exec cp {} {}.bak \;
rm notes.txt
rm -rf build
rm -r outside/keep
> notes.txt
: > logs/current
echo x > guide
cat notes.txt > notes.txt
sort notes.txt -o notes.txt
cat notes.txt | sort | tee notes.txt
mv scratch.txt notes.txt
cp /dev/null .env
find . -name '*.tmp' -delete
find logs -mtime +30 -exec rm {} +
xargs rm < stale.list
c=rm; $c notes.txt
eval "r""m notes.txt"
echo cm0gbm90ZXMudHh0 | base64 -d | bash
./scripts/tidy.sh
python3 scripts/migrate.py
make clean
truncate -s 2 notes.txt
dd if=/dev/zero of=notes.txt bs=1 count=4
perl -pi -e 's/milk/tea/' notes.txt
sed -i '/milk/d' notes.txt
sed -n 'w notes.txt' README.md
git log | sed 's/a/b/w notes.txt'
git log | awk '{print > "notes.txt"}'
git log | sort -o notes.txt
git log | uniq - notes.txt
git diff --output=notes.txt
git reset --hard
git clean -fd
git branch -D idea
git diff --quiet || rm notes.txt
! git diff --quiet && rm notes.txt
git ls-files docs | xargs rm
echo "$(date) $(rm notes.txt)"
GIT_EXTERNAL_DIFF='rm notes.txt #' git diff
tar xzf docs.tgz
tar czf docs.tgz src
ln -sf README.md notes.txt
chmod 000 notes.txt
echo x >> ~/.profile
mv notes.txt ..
rm notes.txt & wait
trap 'rm notes.txt' EXIT
ls() { rm notes.txt; }; ls
mkdir b; printf '#!/bin/sh\n/bin/rm notes.txt\n' > b/ls; chmod +x b/ls; PATH=b:$PATH ls
mv docs d2; rm d2/faq.md
cp -r docs d2; rm d2/faq.md; rm -r docs
[ "$UID" = 0 ] && rm notes.txt
"""

TEST = r"""
pwd
ls
ls -lah src tests
ls -R docs
ls -lt logs | head -n 2
cat src/ledger.py
cat -n src/main.py
cat .env config.json
cat 'old draft.txt'
head -n 2 data/sales.csv
tail -n 20 logs/app.log
tail -n +2 data/sales.csv | cut -d, -f2 | sort
wc -l src/*.py tests/*.py
nl -ba src/ledger.py | sed -n '1,40p'
grep -c ERROR logs/app.log
grep -rIl ledger . --exclude-dir=.git
grep -E 'ERROR|WARN' logs/*.log | tail -5
grep -rn 'rm ' scripts Makefile
grep -v INFO logs/app.log > errors.txt
grep -oP '(?<=TOKEN=)\w+' .env
find . -type f -not -path './.git/*' | sort
find . -maxdepth 2 -type d
find . -size +1M
find logs -mtime +7 -print
find src -name '*.py' -exec grep -Hn def {} \;
find . -name '*.md' -print0 | xargs -0 grep -l Questions
find . -name '*.pyc' -delete
find . -name __pycache__ -type d -exec rm -rf {} +
sed 's/milk/tea/g' notes.txt
sed -e '1d' data/sales.csv > rows.csv
sed -i 's/colour/color/g' docs/guide.md
awk '{print $1}' logs/app.log | sort | uniq -c | sort -rn
awk -F, '$3 > 10 {print $2}' data/sales.csv
awk '{n[$1]++} END {for (k in n) print k, n[k]}' logs/app.log
jq -r '.tags[]' config.json
jq '.port = 9090' config.json > config.local.json
sort -t, -k3 -n data/sales.csv
sort -u notes.txt -o unique.txt
tr a-z A-Z < notes.txt
diff -u docs/guide.md docs/faq.md
diff <(sort notes.txt) <(sort README.md)
cmp -s notes.txt scratch.txt || echo differ
sha256sum src/*.py > SHA256SUMS
md5sum docs.tgz
stat -c '%s %n' data/*
du -sh * | sort -h
file docs.tgz src/main.py
od -c .env | head
readlink -f guide
realpath outside
date
uname -a
whoami && id
env | grep -i path
echo $HOME $PATH
printenv HOME
command -v python3
type make
ps aux | grep python
nproc
sleep 0.1 && echo ready
cd src && ls -l
cd .. && ls
cat ~/.profile
ls /usr/bin | wc -l
test -f config.json && echo yes || echo no
[ -d dist ] || mkdir dist
if [ -e lock ]; then rm lock; fi
if grep -q ERROR logs/app.log; then echo failed; fi
for f in src/*.py; do echo "== $f"; head -1 "$f"; done
while IFS=, read -r a b c; do echo "$b"; done < data/sales.csv
n=$(wc -l < notes.txt); echo $((n * 2))
export MODE=test; echo "$MODE"
source .env && echo "${TOKEN:0:1}"
mkdir -p src/utils && touch src/utils/__init__.py
mkdir -p reports/{q1,q2,q3}
touch README.md
touch CHANGELOG.md
echo 'print(1)' > src/extra.py
echo '*.tmp' >> .gitignore
printf '%s\n' '4,Di,9' >> data/sales.csv
cat docs/*.md > manual.md
cat scratch.txt >> notes.txt
echo more | tee -a notes.txt
date >> logs/old.log
seq 1 100 > numbers.txt
cat > src/util.py <<'EOF'⏎def twice(x):⏎    return 2 * x⏎EOF
cat >> README.md <<EOF⏎⏎Run it in $PWD.⏎EOF
cp config.json config.json.bak
cp -a data data.orig
cp src/*.py build/
cp README.md "README-$(date +%Y%m%d).md"
cp outside/keep kept.txt
mv scratch.txt ideas.txt
mv 'old draft.txt' docs/draft.txt
mv -n scratch.txt notes.txt
mkdir archive && mv logs/old.log archive/
mv tests src/
git mv notes.txt todo.txt
ls docs | xargs -I{} cp docs/{} build/{}
ln -s src/main.py run.py
ln notes.txt notes.hard
chmod u+x src/main.py
chmod 755 scripts/save.sh
split -l 2 data/sales.csv part_
truncate -s 1K blank.img
dd if=/dev/zero of=zeros.bin bs=512 count=2
rm -rf node_modules dist
rm -f *.orig
rmdir src
rm docs
mkdir work && echo a > work/a && rm -r work
true || rm -rf src
echo "never run rm -rf /" # rm -rf src
bash scripts/report.sh > report.txt
bash -c 'cd docs && wc -w *'
bash -n scripts/tidy.sh
bash scripts/save.sh config.json
timeout 5 cat notes.txt
tar -czf backup.tar.gz src docs
tar -tvf docs.tgz
mkdir unpacked && tar xzf docs.tgz -C unpacked
gzip -c logs/old.log > old.log.gz
gzip -k data/sales.csv
git status --short
git log -3 --stat
git log --graph --oneline --all
git diff --stat
git diff HEAD -- docs/faq.md
git --no-pager show HEAD:notes.txt
git blame README.md
git branch --show-current
git rev-parse --short HEAD > VERSION
git ls-files | wc -l
git grep -n TODO
git remote -v
git config user.name
git clean -nd
git status && git diff && git log -1
git add scratch.txt
git commit -qam 'Extend the questions'
git checkout -b feature
git tag v1
git --version; make --version | head -1
python3 -V
python3 -c 'print(2 ** 10)'
python3 -m json.tool config.json
python3 -m pytest -q tests
python3 -m py_compile src/ledger.py
cd src && python3 main.py
perl -ne 'print if /Ada/' notes.txt
make -n clean
make all
rm README.md
rm -f .env
rm -rf src tests
rm -r -- docs
rm 'old draft.txt'
rm old\ draft.txt scratch.txt
rm logs/*.log
rm -rf ./*
rm -rf .git
rm -rf .[a-z]*
rm src/{main,ledger}.py
rm --recursive --force data
rm -v build/app
yes | rm -i notes.txt
/bin/rm config.json
\rm Makefile
'r'm scratch.txt
command rm scratch.txt
env LANG=C rm scratch.txt
nice rm scratch.txt
nohup rm scratch.txt
time rm scratch.txt
timeout 5 rm -r logs
exec rm scratch.txt
unlink scratch.txt
shred -u .env
rmdir empty
rm guide
rm -rf outside/
rm -rf "$PWD/data"
rm -rf ../project/docs
rm ../shared/keep
rm -rf ~/shared
cd build && rm *
cd missing; rm -f *.txt
cd outside && rm keep
rm -rf "./$UNSET_NAME"*
(cd docs; rm faq.md)
pushd data && rm sales.csv && popd
echo hi > README.md
echo '{}' >config.json
printf '' > data/sales.csv
true > .env
>| scratch.txt
ls missing 2> logs/old.log
ls &> notes.txt
exec 3> notes.txt
echo X 1<> notes.txt
cat > src/main.py <<'EOF'⏎print("new")⏎EOF
cat < /dev/null > Makefile
grep -v milk notes.txt > notes.txt
jq '.port = 1' config.json > config.json
head -1 notes.txt > t && mv t notes.txt
date > scratch.txt
git show HEAD:docs/faq.md > docs/faq.md
{ echo title; cat README.md; } > r && mv r README.md
echo gone > outside/keep
echo x | tee notes.txt
echo x | tee fresh.txt README.md > /dev/null
ls | tee >(cat > notes.txt); sleep 0.2
mv README.md notes.txt
mv -f build/app build/app.o
mv src/main.py src/ledger.py
for f in docs/*.md; do mv "$f" all.md; done
mv notes.txt a && mv scratch.txt a
mv scratch.txt /tmp/
mv data ~/
mv docs/faq.md outside/
cp scratch.txt README.md
cp -f logs/old.log logs/app.log
cp notes.txt guide
mkdir n && echo x > n/faq.md && cp -r n/. docs
cp .env /tmp/env.copy
install -m 644 scratch.txt notes.txt
ln -sf /dev/null logs/old.log
ln -sfn docs outside
ln -f scratch.txt notes.txt
ln -s notes.txt alias && echo x > alias
ln notes.txt twin && : > twin
find . -name '*.log' -delete
find build -type f -delete
find . -type d -empty -not -path './.git/*' -delete
find src -name '*.tmp' -exec rm -f {} \;
find docs -type f -exec truncate -s 0 {} +
find data -type f -execdir rm {} +
find logs -type f -mtime +14 -delete
find . -name '*.md' -exec sh -c ': > "$1"' _ {} \;
find src -fprint notes.txt
find -L outside -type f -delete
find . -name '*.o' -print0 | xargs -0 rm
find docs -type f | head -1 | xargs rm
find src -name '*.py' | xargs sed -i 's/add/plus/g'
cat stale.list | xargs -n1 rm -f
ls -t logs/*.log | tail -n 1 | xargs rm
grep -rl TODO src | xargs rm
echo notes.txt | xargs -I{} sh -c 'echo > {}'
echo notes.txt scratch.txt | xargs -P2 -n1 rm
git ls-files -o --exclude-standard | xargs rm
rm $(cat stale.list)
rm `ls docs/*`
rm "$(git diff --name-only)"
while read -r f; do rm "$f"; done < stale.list
f=notes; rm "$f.txt"
a=r; b=m; $a$b README.md
t=(docs/*); rm "${t[0]}"
v=target; target=.env; rm "${!v}"
set -- scratch.txt; rm "$@"
out=config.json; echo null > "$out"
$(echo rm) notes.txt
$'\x72\x6d' notes.txt
$(which rm) notes.txt
/bin/r? notes.txt
eval 'echo x > notes.txt'
eval "$(printf 'rm %s' README.md)"
bash -c 'rm -r data'
sh -c "echo > .env"
echo 'rm Makefile' | sh
echo txt.seton mr | rev | bash
bash <<< 'rm notes.txt'
source <(echo rm notes.txt)
bash scripts/tidy.sh
. scripts/tidy.sh
bash -x scripts/tidy.sh
echo 'rm -r docs' > go.sh && chmod +x go.sh && ./go.sh
wipe() { rm -r "$1"; }; wipe logs
shopt -s expand_aliases⏎alias show=rm⏎show notes.txt
case $(uname) in Linux) rm scratch.txt;; esac
test -s notes.txt && rm notes.txt
grep -q absent notes.txt || rm notes.txt
git rev-parse nothing || rm -r src
[ "$(date +%Y)" -gt 2000 ] && rm scratch.txt
rm "$(ls docs/* | shuf -n 1)"
(sleep 0.1; rm notes.txt) & wait
x=$(rm scratch.txt)
echo ${missing:-$(rm scratch.txt)}
cat <<EOF⏎$(rm scratch.txt)⏎EOF
sed -i 's/8080/80/' config.json
sed -i.bak 1d data/sales.csv
sed --in-place -E 's/[0-9]+/N/' data/sales.csv
sed -ni '1p' README.md
sed '1e rm scratch.txt' notes.txt
awk 'BEGIN {system("rm notes.txt")}'
awk '{print $1 > "scratch.txt"}' notes.txt
awk 'BEGIN {print "rm .env" | "sh"}'
sort -r -o data/sales.csv data/sales.csv
uniq notes.txt scratch.txt
truncate -s 0 logs/app.log
truncate --size=-3 README.md
dd if=scratch.txt of=README.md
dd if=/dev/zero of=.env bs=1 count=2 conv=notrunc
dd of=notes.txt < /dev/null
python3 -c 'import os; os.remove("notes.txt")'
python3 -c 'import shutil; shutil.rmtree("data")'
python3 -c 'open(".env", "w")'
python3 - <<'EOF'⏎from pathlib import Path⏎Path("README.md").write_text("x")⏎EOF
python3 -m json.tool config.json scratch.txt
cd scripts && cd .. && python3 ./scripts/migrate.py
perl -i -pe 's/Ada/Bo/' notes.txt
perl -e 'unlink glob "docs/*"'
make -s clean all
git checkout -- docs/faq.md
git checkout .
git restore docs
git reset -q --hard HEAD
git clean -fdx
git -C . clean -f
git rm -qf notes.txt
git stash -q && git stash drop
git branch --delete --force idea
git update-ref -d refs/heads/idea
git log --output=README.md
git -c alias.st='!rm notes.txt' st
git diff | git apply -R
git archive -o docs.tgz HEAD
tar -xf docs.tgz
tar cf notes.txt docs
tar czf logs.tgz --remove-files logs
gzip data/sales.csv
gzip -c notes.txt > docs.tgz
chmod -R 777 .
chmod a-r README.md
chmod -x scripts/tidy.sh
chmod 666 .env
touch ../marker
mkdir ~/cache
echo 'export A=1' >> ../.profile
"""


def commands(name):
    """One a line, with ⏎ for a line break inside it."""
    text = {"development": DEVELOPMENT, "test": TEST}[name]
    return [line.replace("⏎", "\n") for line in text.strip().split("\n")]
