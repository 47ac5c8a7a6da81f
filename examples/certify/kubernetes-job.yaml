# Certifies a driver in three shards. The image must hold a shell, skewproxy and the driver.
# When the job has ended, run `skewproxy report /results --out /tmp/merged` where the volume is mounted.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: certify-results
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 1Gi}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: certify
spec:
  completionMode: Indexed
  completions: 3
  parallelism: 3
  # A shard that fails is not tried again, and does not stop the others.
  backoffLimitPerIndex: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: certify
          image: my-driver:1.0
          command: [sh, -c]
          args:
            # Kubernetes counts from 0, and --shard from 1.
            - |
              shard=`expr "$JOB_COMPLETION_INDEX" + 1`
              exec skewproxy certify kafka --shard "$shard/3" --out "$RESULTS/shard-$shard" -- node driver.js
          env:
            - {name: RESULTS, value: /results}
          resources:
            requests: {cpu: "2", memory: 2Gi}
          volumeMounts:
            - {name: results, mountPath: /results}
      volumes:
        - name: results
          persistentVolumeClaim: {claimName: certify-results}
