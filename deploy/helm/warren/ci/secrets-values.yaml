auth: {username: 'the "boss"', existingSecret: login, key: word}
clusterSecret: {existingSecret: peers, key: shared}
