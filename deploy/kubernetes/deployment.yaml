apiVersion: apps/v1
kind: Deployment
metadata:
  name: streameval
spec:
  replicas: 2  # All count; for each monitor one also aggregates, and another takes over if it stops.
  template:
    spec:
      # Kubernetes would set STREAMEVAL_* variables for services, and those names are streameval's options.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 30  # For the last flush and snapshot.
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: streameval
          image: streameval
          args: [run, --config=/etc/streameval/streameval.toml]
          envFrom:
            - secretRef: {name: streameval, optional: true}  # Such as STREAMEVAL_KAFKA_SASL_PASSWORD.
          ports:
            - {name: http, containerPort: 9841}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:  # Passes while Kafka is away: a restart would not bring it back.
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:  # Any replica may have to hold the whole state of every monitor.
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/streameval, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            - {name: state, mountPath: /var/lib/streameval}
      volumes:
        - name: config
          configMap: {name: streameval}
        - name: tmp
          emptyDir: {}
        - name: state  # The joins' pending predictions. A new pod rebuilds them from Kafka.
          emptyDir: {}
