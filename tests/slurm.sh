#!/usr/bin/env bash
# Runs the small study on a real one-machine Slurm, split into chunks, and compares the results with
# a local run. Needs root, and Debian's slurm-wlm, munge and iproute2. Slurm lives in namespaces of
# its own, with loopback as its only network, and ends with this script.
set -euo pipefail
cd "$(dirname "$0")/.."
small=(--configfile "$PWD/config/small.yaml")

if [ "${1:-}" != --inside ]; then
  for tool in slurmctld slurmd munged ip; do
    command -v $tool >/dev/null || { echo "Needs: apt-get install slurm-wlm munge iproute2" >&2; exit 1; }
  done
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  ./run snakemake --cores all --quiet all --directory "$scratch/local" "${small[@]}"
  unshare --net --mount --pid --fork --kill-child --mount-proc tests/slurm.sh --inside "$scratch"
  for part in figures results/sweeps results/claims.csv; do
    diff --recursive "$scratch/local/$part" "$scratch/cluster/$part"
  done
  echo "Slurm, in chunks of 4 trials, gave the bytes of a local run."
  exit
fi

scratch=$2
ip link set lo up
ip address add 127.0.0.2/8 dev lo # with only 127.0.0.1, getaddrinfo decides that IPv4 is off
mkdir -p "$scratch"/{state,spool}
chmod 755 "$scratch"
mungekey --create --keyfile "$scratch/munge.key"
munged --force --key-file "$scratch/munge.key" --socket "$scratch/munge.socket" \
  --pid-file "$scratch/munge.pid" --log-file "$scratch/munge.log" --seed-file "$scratch/munge.seed"

mkdir "$scratch/etc"
cat >"$scratch/etc/slurm.conf" <<CONF
ClusterName=test
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$scratch/munge.socket
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation=$scratch/state
SlurmdSpoolDir=$scratch/spool
SlurmctldPidFile=$scratch/slurmctld.pid
SlurmdPidFile=$scratch/slurmd.pid
SlurmctldLogFile=$scratch/slurmctld.log
SlurmdLogFile=$scratch/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=batch_sched_delay=0
MinJobAge=43200
NodeName=$(hostname -s) NodeAddr=127.0.0.1 CPUs=$(nproc) RealMemory=6000
PartitionName=all Nodes=ALL Default=YES State=UP
CONF
mount --bind "$scratch/etc" /etc/slurm
slurmctld
slurmd
for _ in $(seq 30); do
  [ "$(sinfo --noheader --format %t)" = idle ] && break
  sleep 1
done

./run snakemake --profile "$PWD/profiles/slurm" --quiet all --directory "$scratch/cluster" "${small[@]}" \
  --config trials_per_job=4 --slurm-status-command squeue --slurm-no-account \
  --slurm-init-seconds-before-status-checks 2 --seconds-between-status-checks 2
completed=$(squeue --noheader --states COMPLETED | wc -l)
logged=$(find "$scratch/cluster/results/logs" -name '*.log' | wc -l)
echo "Slurm completed $completed jobs, for $logged steps."
[ "$completed" -eq "$logged" ]
