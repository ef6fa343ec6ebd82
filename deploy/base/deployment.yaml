apiVersion: apps/v1
kind: Deployment
metadata:
  name: trial-watcher
  namespace: trial-watcher
spec:
  replicas: 2 # a leader and a standby
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/name: trial-watcher
  template:
    metadata:
      labels:
        app.kubernetes.io/name: trial-watcher
    spec:
      serviceAccountName: trial-watcher
      terminationGracePeriodSeconds: 15
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway # a cluster of one node still runs both
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: trial-watcher
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: watcher
          image: trial-watcher
          args:
            - run
            - --config=/etc/trial-watcher/watcher.yaml
            - --listen=:8080
            - --log-format=json
            - --leader-elect
            - --lease=$(POD_NAMESPACE)/trial-watcher
          env:
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
            - name: POD_NAME # to look up this image, which the sidecar of file collectors runs too
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
          ports:
            - name: http
              containerPort: 8080
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            # The whole directory: a subPath mount never sees an edit.
            - {name: config, mountPath: /etc/trial-watcher, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap:
            name: trial-watcher
        - name: tmp
          emptyDir:
            sizeLimit: 64Mi
