# Makes a writable copy of each bind. A copy that is there stays, since the node may have saved to it.
# The arguments are the files that only their owner may read.
set -e
cd /wireloom/copies
for original in /wireloom/originals/*; do
    bind=${original##*/}
    [ ! -e "$bind" ] || continue
    rm -rf unfinished
    cp -RL "$original/..data" unfinished
    chmod -R u+w,go-w unfinished
    for file; do
        case $file in "$bind"/*) chmod go-rwx "unfinished/${file#*/}" ;; esac
    done
    mv unfinished "$bind"
done
