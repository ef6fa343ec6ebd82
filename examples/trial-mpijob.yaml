# Needs the MPI operator. The training operator's MPIJob is kubeflow.org/v1; a cluster has one or the other.
apiVersion: kubeflow.org/v1beta1
kind: Trial
metadata:
  name: mpi
spec:
  runSpec:
    apiVersion: kubeflow.org/v2beta1
    kind: MPIJob
    spec:
      runPolicy: {cleanPodPolicy: Running}
      mpiReplicaSpecs:
        Launcher:
          template:
            spec:
              containers:
                - name: launcher
                  image: mpioperator/openmpi
                  args: [mpirun, --allow-run-as-root, -n, "2", hostname]
        Worker:
          replicas: 2
          template:
            spec:
              containers:
                - name: worker
                  image: mpioperator/openmpi
