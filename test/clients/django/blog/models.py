from django.db import models


class Post(models.Model):
    pass


class Comment(models.Model):
    post = models.ForeignKey(Post, models.CASCADE)
