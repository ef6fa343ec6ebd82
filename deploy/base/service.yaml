apiVersion: v1
kind: Service
metadata:
  name: trial-watcher
  namespace: trial-watcher
  labels:
    app.kubernetes.io/name: trial-watcher
spec:
  selector:
    app.kubernetes.io/name: trial-watcher
  ports:
    - name: http
      port: 8080
      targetPort: http
