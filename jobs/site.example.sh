# shellcheck shell=bash disable=SC2034
# A site file for submit.sh. Copy it to ~/.config/imk/site.sh; each job sources it before it starts imk.

# module load openmpi hdf5 opencv

# What starts the ranks must belong to the MPI that imk was built with; "srun --mpi=list" shows what Slurm offers.
#
#   Open MPI     (srun --mpi=pmix), or (mpirun). Without --bind-to or --map-by, that leaves threaded ranks unbound.
#   MPICH        (srun --mpi=pmi2), or (mpiexec)
#   Intel MPI    (mpiexec). Its mpirun is a script that passes no signal on, so a job would not stop at a checkpoint.
launcher=(srun --mpi=pmix)
