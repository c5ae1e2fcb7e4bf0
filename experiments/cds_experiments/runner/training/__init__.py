"""What a `Trainer` is made of: the environments that it lends, their log, and the lifelong way to learn."""
