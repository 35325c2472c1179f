offline: true
