# shellcheck shell=bash disable=SC2034
# A site file for submit.sh. Copy it to ~/.config/imk/site.sh; each job sources it before it starts imk.

# module load openmpi hdf5 opencv

# What starts the ranks. Where Slurm lacks PMIx ("srun --mpi=list"), use (mpirun). Unless you give
# that --bind-to or --map-by, it leaves ranks with several threads unbound.
launcher=(srun --mpi=pmix)
