"""The PostgreSQL mirror. It is the only package that opens a socket, and needs the `remote` extra.

Only `actions` is for the front ends. It loads psycopg once there is a server to talk to.
"""
