apiVersion: v2
name: database
description: A database that refuses to upgrade without its current passwords
version: 1.0.0
