"""Every way in: appends, imports, captured chats and forks."""
