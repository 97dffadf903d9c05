"""The read-only tools with which an agent searches and reads past chats."""
