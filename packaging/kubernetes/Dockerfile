# An image for rung's workers, and for a scheduler that runs inside the cluster. In a checkout:
#
#   ./dev conda
#   docker build --file packaging/kubernetes/Dockerfile --tag IMAGE dist
#
# docs/guides/cluster.md says how to use it.
FROM mambaorg/micromamba:2

# The packages that your trials import. For GPUs, name a CUDA build of PyTorch.
ARG PACKAGES=pytorch

COPY --chown=$MAMBA_USER:$MAMBA_USER conda /tmp/channel
# Only a scheduler needs kubectl and git.
RUN micromamba install --yes --name base --channel file:///tmp/channel --channel conda-forge \
        rung kubernetes-client git $PACKAGES && \
    micromamba clean --all --yes

# A Job's command replaces the entry point that would activate the environment.
ENV PATH=/opt/conda/bin:$PATH
